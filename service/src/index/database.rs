//! The server's one sled database. It holds nothing that cannot be rebuilt, so when in doubt it is.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use codemap::Outlines;
use colony::ColonyName;
use githost::store::{Folder, LocalDisk};
use githost::{Error, Result};
use parking_lot::Mutex;

use super::Index;

/// Raised whenever keys or values change shape, or code is understood differently. That discards the old ones.
const VERSION: u32 = 4;
/// Holds the version, the subfolder in use, and [`CLOSED`] or the boot in which it was opened.
const STATE_FILE: &str = "state";
const CLOSED: &str = "closed";

pub struct Indexes {
    folder: Folder,
    cache_bytes: u64,
    outlines: Outlines,
    current: Mutex<Option<Arc<Database>>>,
}

pub(super) struct Database {
    sled: sled::Db,
    generation: u64,
    path: PathBuf,
    /// After any error sled refuses all further work.
    has_failed: AtomicBool,
}

impl Indexes {
    pub fn new(folder: Folder, storage: &config::Storage) -> Self {
        Self {
            folder,
            cache_bytes: storage.index_cache_bytes,
            outlines: Outlines::new(storage.code_cache_bytes),
            current: Mutex::new(None),
        }
    }

    /// A colony's index, which may be behind its events or empty.
    pub fn of(&self, colony: &ColonyName) -> Result<Index> {
        let mut current = self.current.lock();
        let database = match current.clone() {
            Some(database) if !database.has_failed() => database,
            Some(failed) => self.open(failed.generation + 1)?,
            None => self.open_stored()?,
        };
        *current = Some(database.clone());
        let tree = database.check(database.sled.open_tree(colony.as_str()))?;
        Ok(Index::new(database, tree, self.outlines.clone()))
    }

    /// Really syncs the database, so that it can be trusted after the machine restarts.
    pub fn close(&self) -> Result<()> {
        let Some(database) = self.current.lock().take().filter(|database| !database.has_failed()) else {
            return Ok(());
        };
        database.flush()?;
        LocalDisk::sync_tree(&database.path).map_err(|source| Error::Disk {
            action: "sync",
            path: database.path.clone(),
            source,
        })?;
        self.write_state(database.generation, CLOSED)
    }

    /// sled's writes reach the page cache in order but the disk in none, so what it left open
    /// survives the end of a process and not the end of a boot.
    fn open_stored(&self) -> Result<Arc<Database>> {
        let state = self.folder.map_if_present(STATE_FILE)?.unwrap_or_default();
        let state = String::from_utf8_lossy(&state);
        let [version, generation, left] = state.split_whitespace().collect::<Vec<_>>()[..] else {
            return self.open_afresh();
        };
        let is_sound =
            version == VERSION.to_string() && (left == CLOSED || Some(left) == boot_id().as_deref());
        let Some(generation) = generation.parse().ok().filter(|_| is_sound) else {
            return self.open_afresh();
        };
        self.open(generation).or_else(|error| {
            tracing::warn!("{error}; rebuilding the indexes");
            self.open_afresh()
        })
    }

    fn open_afresh(&self) -> Result<Arc<Database>> {
        let used = self.folder.list()?.into_iter().filter_map(|name| name.parse::<u64>().ok());
        self.open(used.max().map_or(0, |last| last + 1))
    }

    fn open(&self, generation: u64) -> Result<Arc<Database>> {
        for name in
            self.folder.list()?.iter().filter(|name| name.parse().is_ok_and(|old: u64| old != generation))
        {
            let path = self.folder.path_of(name);
            std::fs::remove_dir_all(&path).map_err(|source| Error::Disk {
                action: "delete",
                path,
                source,
            })?;
        }
        self.write_state(generation, boot_id().as_deref().unwrap_or("unknown"))?;
        let path = self.folder.path_of(&generation.to_string());
        let config = sled::Config::new().path(&path).cache_capacity(self.cache_bytes).flush_every_ms(None);
        let sled = config.open().map_err(|cause| failure(&path, cause))?;
        Ok(Arc::new(Database { sled, generation, path, has_failed: AtomicBool::new(false) }))
    }

    fn write_state(&self, generation: u64, left: &str) -> Result<()> {
        self.folder.ensure(STATE_FILE, format!("{VERSION} {generation} {left}\n").as_bytes())
    }
}

impl Database {
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    pub fn flush(&self) -> Result<()> {
        self.check(self.sled.flush()).map(drop)
    }

    /// Passes on a result, and on an error has the next colony to open start a new database.
    pub fn check<T>(&self, result: sled::Result<T>) -> Result<T> {
        result.map_err(|cause| {
            self.has_failed.store(true, Ordering::Relaxed);
            failure(&self.path, cause)
        })
    }
}

fn failure(path: &Path, cause: sled::Error) -> Error {
    Error::Disk { action: "use", path: path.to_owned(), source: io::Error::from(cause) }
}

fn boot_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned())
}
