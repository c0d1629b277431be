//! Joining a cluster, staying in it, and leaving.

use std::time::Instant;

use config::limits;

use crate::{Cluster, Error, NodeId, Result};

impl Cluster {
    /// `earlier` is the last run on the same data folder, which has ended. Should that folder be a copy, the other node is back with its next beat.
    pub fn join(&self, url: &str, earlier: Option<NodeId>) -> Result<()> {
        self.claim_if_told()?;
        self.require_claim()?;
        let database = &self.0.database;
        database.execute("DELETE FROM nodes WHERE id = $1", &[&earlier.map(|id| id.0)])?;
        let started = Instant::now();
        while !database.query("SELECT FROM live_nodes WHERE url = $1", &[&url])?.is_empty() {
            if started.elapsed() > limits::NODE_LEASE + limits::DATABASE_LOOK {
                return Err(Error::Setup(format!(
                    "another node says that it is at {url}; give each an address at which the others reach it, with --node-url"
                )));
            }
            std::thread::sleep(limits::NODE_BEAT);
        }
        self.beat(url, true)?;
        self.require_no_import().inspect_err(|_| drop(self.leave()))
    }

    /// Renews all this node's leases, and finds out which other nodes have not.
    pub fn beat(&self, url: &str, is_reached: bool) -> Result<()> {
        // A lease promises nothing, since epochs do the fencing. So this need not wait for the disk.
        let beat = "INSERT INTO nodes SELECT $1, $2, $3, make_interval(secs => $4), clock_timestamp()
            FROM set_config('synchronous_commit', 'off', true)
            ON CONFLICT (id) DO UPDATE SET is_fit = excluded.is_fit, seen = excluded.seen";
        let has_failed = self.0.disk_failed_at.lock().is_some_and(|at| at.elapsed() < limits::NODE_UNFIT);
        let (is_fit, lease) = (is_reached && !has_failed, limits::NODE_LEASE.as_secs_f64());
        self.0.lookout.query_within(limits::DATABASE_LOOK, beat, &[&self.0.me.0, &url, &is_fit, &lease])?;
        self.look_closely(true).map(drop)
    }

    /// Frees its leases now. No beat may follow.
    pub fn leave(&self) -> Result<()> {
        self.0
            .lookout
            .query_within(limits::DATABASE_LOOK, "DELETE FROM nodes WHERE id = $1", &[&self.0.me.0])
            .map(drop)
    }

    pub fn note_disk_failure(&self) {
        *self.0.disk_failed_at.lock() = Some(Instant::now());
    }

    /// For moving data in or out, which nodes would go on changing.
    pub fn require_no_nodes(&self) -> Result<()> {
        self.look_closely(true)?;
        let running = |url: &str| {
            Error::Setup(format!("a node of the cluster is running at {url}; stop them all first"))
        };
        self.roster().nodes.first().map_or(Ok(()), |node| Err(running(&node.url)))
    }

    /// Keeps nodes out until [`Self::finish_import`]. The cluster must be empty, but for an import that did not finish.
    pub fn start_import(&self) -> Result<()> {
        self.require_no_nodes()?;
        let database = &self.0.database;
        // A node that has only been started has left its keys, and the one entry that publishes the signing key.
        let start = "UPDATE state SET is_importing = true
            WHERE is_importing OR NOT (EXISTS (SELECT FROM colonies) OR EXISTS (SELECT FROM directory WHERE sequence > 0))
            RETURNING true";
        if database.query(start, &[])?.is_empty() {
            return Err(Error::Setup("that cluster has been used; migrate into an empty database".into()));
        }
        self.require_no_nodes()?;
        database.execute("SELECT delete_colony(name, 0) FROM colonies", &[])?;
        database.execute("WITH gone AS (DELETE FROM directory) DELETE FROM secrets", &[])
    }

    pub fn finish_import(&self) -> Result<()> {
        self.0.database.execute("UPDATE state SET is_importing = false", &[])
    }

    pub fn require_no_import(&self) -> Result<()> {
        if self.0.database.one("SELECT is_importing FROM state", &[])?.get(0) {
            return Err(Error::Setup("a migration into this cluster has not finished; wait for it, or run `ft migrate --to cluster` again".into()));
        }
        Ok(())
    }
}
