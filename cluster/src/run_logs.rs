//! What a colony's latest test runs have printed.

use crate::lease::fenced;
use crate::{Lease, Result};

impl Lease {
    /// Those of the runs before `oldest` go.
    pub fn keep_run_log(&self, run: u64, log: &[u8], oldest: u64) -> Result<()> {
        let keep = "WITH held AS (SELECT name FROM colonies WHERE name = $1 AND epoch = $2 FOR SHARE),
                old AS (DELETE FROM run_logs USING held WHERE colony = name AND run < $5)
            INSERT INTO run_logs SELECT name, $3, $4 FROM held
            ON CONFLICT (colony, run) DO UPDATE SET content = excluded.content RETURNING true";
        let (run, oldest) = (run as i64, oldest as i64);
        fenced(self.cluster.0.database.query(keep, &[&self.colony, &self.epoch.0, &run, &log, &oldest])?)
    }

    pub fn run_log(&self, run: u64) -> Result<Option<Vec<u8>>> {
        let find = "SELECT content FROM run_logs WHERE colony = $1 AND run = $2";
        Ok(self.cluster.0.database.query(find, &[&self.colony, &(run as i64)])?.pop().map(|row| row.get(0)))
    }
}
