//! Deletes the objects that no file names.
//!
//! A node serves only from its own copies, which it keeps open, so this takes nothing from under a clone.
//! The delay is for nodes that are still downloading, and for restoring the database to an earlier moment.

use crate::{Cluster, Result};

impl Cluster {
    /// Any number of nodes may do this at once. Returns how many objects went.
    pub fn sweep(&self) -> Result<usize> {
        self.require_claim()?;
        self.renew_claim()?;
        let database = &self.0.database;
        database.execute("DELETE FROM nodes WHERE seen < now() - interval '1 hour'", &[])?;
        // Once it is doomed no writer can name it. It is due again shortly, in case this node fails now.
        let doom = "UPDATE garbage SET is_doomed = true, due = now() + interval '1 minute'
            WHERE object IN (SELECT object FROM garbage WHERE due < now() LIMIT 1000 FOR UPDATE SKIP LOCKED)
            RETURNING object";
        let doomed = Vec::from_iter(database.query(doom, &[])?.iter().map(|row| row.get::<_, String>(0)));
        if !doomed.is_empty() {
            self.0.bucket.delete(&doomed)?;
            database.execute("DELETE FROM garbage WHERE object = ANY($1)", &[&doomed])?;
        }
        Ok(doomed.len())
    }
}
