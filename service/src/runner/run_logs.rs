//! Where the output of a colony's latest test runs is kept.

use std::path::PathBuf;
use std::{fs, io};

use cluster::Lease;
use colony::RunId;
use config::limits;

const KEPT: u64 = limits::RUNS_KEPT as u64;

pub enum RunLogs {
    Files(PathBuf),
    /// So that the next writer has them too.
    Cluster(Lease),
}

impl RunLogs {
    pub fn find(&self, id: RunId) -> githost::Result<Option<Vec<u8>>> {
        match self {
            Self::Files(folder) => Ok(fs::read(folder.join(id.to_string())).ok()),
            Self::Cluster(lease) => Ok(lease.run_log(id.0)?),
        }
    }

    pub(super) fn keep(&self, id: RunId, log: &[u8]) -> io::Result<()> {
        // Runs do not end in the order of their numbers.
        let oldest = id.0.saturating_sub(2 * KEPT);
        let folder = match self {
            Self::Files(folder) => folder,
            Self::Cluster(lease) => return Ok(lease.keep_run_log(id.0, log, oldest)?),
        };
        fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(id.to_string()), log))?;
        if id.0.is_multiple_of(KEPT / 4) {
            let is_old = |entry: &fs::DirEntry| {
                entry.file_name().to_string_lossy().parse().is_ok_and(|run: RunId| run.0 < oldest)
            };
            fs::read_dir(folder)?
                .flatten()
                .filter(is_old)
                .for_each(|entry| drop(fs::remove_file(entry.path())));
        }
        Ok(())
    }
}
