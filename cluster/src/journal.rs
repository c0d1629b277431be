//! A colony's journal as rows, one transaction for each frame.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use config::limits;
use githost::store::{Discard, Journal, Opened};

use crate::lease::fenced;
use crate::{Cluster, Epoch, Error, Lease, Result};

/// How far a colony has come. It differs after any change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    pub epoch: Epoch,
    pub next_frame: u64,
    pub(crate) filed: i64,
}

/// The last frames of a journal, as of one moment.
pub struct Tail {
    pub(crate) frames: Vec<Bytes>,
    pub(crate) lease: Option<Lease>,
    pub progress: Progress,
    /// Whether these are all since the snapshot, so that the store is to be opened again.
    pub is_whole: bool,
}

impl Tail {
    /// Those from number `from` on.
    pub fn frames_from(mut self, from: u64) -> githost::Result<Vec<Bytes>> {
        let wanted = self.progress.next_frame.checked_sub(from);
        let skipped = wanted.and_then(|wanted| self.frames.len().checked_sub(wanted as usize));
        let missing = || {
            githost::Error::damaged("the database", format!("the frames from {from} on are not all there"))
        };
        Ok(self.frames.split_off(skipped.ok_or_else(missing)?))
    }

    /// The journal takes frames only if the files were mirrored under a lease.
    pub fn open(mut self, from: u64) -> githost::Result<Opened> {
        let journal = Rows { lease: self.lease.take(), next: self.progress.next_frame };
        Ok((Box::new(journal), self.frames_from(from)?))
    }
}

impl Progress {
    pub(crate) const COLUMNS: &str = "epoch, next_frame, filed";

    pub(crate) fn of(row: &tokio_postgres::Row) -> Self {
        Self { epoch: Epoch(row.get(0)), next_frame: row.get::<_, i64>(1) as u64, filed: row.get(2) }
    }
}

impl Cluster {
    pub fn progress_of(&self, colonies: &[&str]) -> Result<HashMap<String, Progress>> {
        let sql = format!(
            "SELECT {}, name FROM colonies WHERE name = ANY($1) AND NOT is_deleted",
            Progress::COLUMNS
        );
        Ok(self
            .0
            .database
            .query(&sql, &[&colonies])?
            .iter()
            .map(|row| (row.get(3), Progress::of(row)))
            .collect())
    }
}

struct Rows {
    /// `None` for a reader, and once a write has failed.
    lease: Option<Lease>,
    next: u64,
}

impl Journal for Rows {
    fn append(&mut self, sequence: u64, frame: &[u8]) -> githost::Result<()> {
        const SLOWEST_BYTES_A_SECOND: u64 = 4 << 20;
        let append = "WITH moved AS (
                UPDATE colonies SET next_frame = $3::bigint + 1 WHERE name = $1 AND epoch = $2 AND next_frame = $3 RETURNING name
            ) INSERT INTO frames SELECT name, $3, $4 FROM moved RETURNING true";
        let lease = self.lease.take().ok_or(Error::NotWriter)?;
        let patience =
            limits::DATABASE_WAIT + Duration::from_secs(frame.len() as u64 / SLOWEST_BYTES_A_SECOND);
        let database = &lease.cluster.0.database;
        fenced(database.query_within(
            patience,
            append,
            &[&lease.colony, &lease.epoch.0, &(sequence as i64), &frame],
        )?)?;
        (self.lease, self.next) = (Some(lease), sequence + 1);
        Ok(())
    }

    fn cut(&mut self) -> githost::Result<Discard> {
        let (Lease { cluster, colony, epoch }, end) =
            (self.lease.clone().ok_or(Error::NotWriter)?, self.next as i64);
        // Fenced, since after a failover the snapshot that holds these frames may be gone.
        let discard = "DELETE FROM frames USING colonies
            WHERE name = $1 AND epoch = $3 AND colony = name AND sequence < $2";
        Ok(Box::new(move || Ok(cluster.0.database.execute(discard, &[&colony, &end, &epoch.0])?)))
    }
}
