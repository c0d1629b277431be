//! Creating and deleting colonies, and becoming the one node that writes one.

use crate::{Cluster, Error, NodeId, Result};

/// Names one writer's time with one colony. No two have the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub i64);

/// The right to write a colony, until anyone takes another. Nothing tells the holder of that but a write that fails.
#[derive(Clone)]
pub struct Lease {
    pub(crate) cluster: Cluster,
    pub(crate) colony: String,
    pub epoch: Epoch,
}

impl Cluster {
    /// Says whether the name was free. This node is its first writer.
    pub fn create_colony(&self, name: &str) -> Result<bool> {
        let is_new = self.0.database.one("SELECT create_colony($1, $2)", &[&name, &self.0.me.0])?.get(0);
        self.look().map(|_| is_new)
    }

    pub fn delete_colony(&self, name: &str) -> Result<()> {
        self.0
            .database
            .execute("SELECT delete_colony($1, $2)", &[&name, &self.0.garbage_delay.as_secs_f64()])?;
        self.look().map(drop)
    }

    /// Fails if another live node holds it. A write under an earlier lease is then either made, or never will be.
    pub fn take_lease(&self, colony: &str) -> Result<Lease> {
        let epoch: Option<i64> =
            self.0.database.one("SELECT take_lease($1, $2)", &[&colony, &self.0.me.0])?.get(0);
        self.look_closely(true)?;
        Ok(Lease {
            cluster: self.clone(),
            colony: colony.into(),
            epoch: Epoch(epoch.ok_or(Error::NotWriter)?),
        })
    }

    /// Gives up a colony that this node has stopped writing. If it `is_wanted`, the node where it belongs loads it at once.
    pub fn release(&self, colony: &str, is_wanted: bool) -> Result<()> {
        let next = is_wanted.then_some(NodeId::NOBODY.0);
        self.0.database.execute(
            "UPDATE colonies SET writer = $3 WHERE name = $1 AND writer = $2",
            &[&colony, &self.0.me.0, &next],
        )?;
        self.look().map(drop)
    }

    /// Whether the first `frames` frames, as they were in `epoch`, still are the colony's first. They are not if it
    /// has been deleted and made again, or if the database has been restored to an earlier moment.
    pub fn continues(&self, colony: &str, epoch: Epoch, frames: u64) -> Result<bool> {
        let ended = "SELECT coalesce((SELECT min(first_frame) FROM tenures WHERE colony = $1 AND epoch > $2), next_frame)
            FROM colonies WHERE name = $1 AND EXISTS (SELECT FROM tenures WHERE colony = $1 AND epoch = $2)";
        let ended = self.0.database.query(ended, &[&colony, &epoch.0])?;
        Ok(ended.first().is_some_and(|row| frames <= row.get::<_, i64>(0) as u64))
    }
}

impl Lease {
    /// For an import, whose files hold the frames before `sequence`.
    pub fn start_at(&self, sequence: u64) -> Result<()> {
        let start = "UPDATE colonies SET next_frame = $3 WHERE name = $1 AND epoch = $2 RETURNING true";
        fenced(self.cluster.0.database.query(start, &[&self.colony, &self.epoch.0, &(sequence as i64)])?)
    }
}

/// The outcome of a statement that returns a row only to the holder of the lease.
pub(crate) fn fenced(rows: Vec<tokio_postgres::Row>) -> Result<()> {
    rows.first().map(drop).ok_or(Error::NotWriter)
}
