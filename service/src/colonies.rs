//! The colonies of a data folder, each loaded on first use and again after its storage has failed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use colony::{ColonyName, Problem};
use config::limits;
use githost::store::{Folder, ObjectCache, Store};
use parking_lot::{Mutex, RwLock};

use crate::Indexes;
use crate::accounts::tenancy;
use crate::directory::Directory;
use crate::engine::Engine;
use crate::runner::{self, Commons, Runner};

pub struct Colonies {
    folder: Folder,
    /// For what is on its way out. Emptied at each start.
    scratch: Folder,
    pub commons: Commons,
    directory: Arc<Directory>,
    cache: ObjectCache,
    indexes: Indexes,
    slots: RwLock<BTreeMap<ColonyName, Arc<Slot>>>,
    is_stopping: AtomicBool,
}

#[derive(Default)]
struct Slot {
    runner: RwLock<Option<Arc<Runner>>>,
    /// Held while loading, so that a folder never has two engines.
    loading: Mutex<()>,
}

impl Colonies {
    pub fn open(data: &Folder, directory: Arc<Directory>, commons: Commons) -> githost::Result<Self> {
        let folder = data.subfolder("colonies")?;
        let names = folder.list()?.into_iter().filter_map(|name| name.parse().ok());
        let _ = std::fs::remove_dir_all(data.path_of("scratch"));
        Ok(Self {
            scratch: data.subfolder("scratch")?,
            slots: RwLock::new(names.map(|name| (name, Arc::default())).collect()),
            folder,
            cache: ObjectCache::new(&commons.settings.storage),
            indexes: Indexes::new(data.subfolder("index")?, &commons.settings.storage),
            commons,
            directory,
            is_stopping: AtomicBool::new(false),
        })
    }

    pub fn names(&self) -> Vec<ColonyName> {
        self.slots.read().keys().cloned().collect()
    }

    /// Loads those that may have tests or reviews to go on with.
    pub fn resume(&self) {
        for name in self.names().into_iter().filter(|name| self.commons.start_mark(name).exists()) {
            let _ = self.load(&name);
        }
    }

    /// A folder on the colonies' disk that is deleted when dropped.
    pub fn scratch(&self) -> githost::Result<tempfile::TempDir> {
        let path = self.scratch.path_of("");
        tempfile::tempdir_in(&path).map_err(|source| githost::Error::Disk { action: "create", path, source })
    }

    /// Makes room for a colony, and says whether the name was free.
    pub fn reserve(&self, name: &ColonyName) -> bool {
        let mut slots = self.slots.write();
        !slots.contains_key(name) && slots.insert(name.clone(), Arc::default()).is_none()
    }

    /// The colony as last loaded, running or not, without touching the disk.
    pub fn loaded(&self, name: &ColonyName) -> Option<Arc<Runner>> {
        self.slots.read().get(name)?.runner.read().clone()
    }

    /// The running colony. Blocks while it loads.
    pub fn load(&self, name: &ColonyName) -> Result<Arc<Runner>, Problem> {
        let slot = self.slot(name)?;
        let _loading = slot.loading.lock();
        if self.is_stopping.load(Ordering::SeqCst) || !Arc::ptr_eq(&slot, &self.slot(name)?) {
            return Err(runner::stopped());
        }
        let previous = slot.runner.read().clone();
        match previous {
            Some(runner) if runner.is_running() => return Ok(runner),
            Some(runner) => {
                if let Err((_, since)) = runner.stop() {
                    std::thread::sleep(limits::REOPEN_PAUSE.saturating_sub(since.elapsed()));
                }
            }
            None => {}
        }
        let runner = Arc::new(self.start(name)?);
        *slot.runner.write() = Some(runner.clone());
        tokio::spawn(crate::upstream::keep_in_step(runner.clone(), name.clone(), self.commons.clone()));
        self.make_room();
        Ok(runner)
    }

    /// Past the limit, unloads the colony that has been idle longest. Each one that is loaded has a thread.
    fn make_room(&self) {
        /// Its slot, and the task that syncs it. Any other holder is a caller.
        const OWN_HOLDERS: usize = 2;
        let is_unused =
            |runner: &Arc<Runner>| Arc::strong_count(runner) <= OWN_HOLDERS && runner.queued() == 0;
        let loaded = |slot: &Arc<Slot>| {
            slot.runner
                .read()
                .as_ref()
                .map(|runner| (runner.idle_since().filter(|_| is_unused(runner)), slot.clone()))
        };
        let loaded = Vec::from_iter(self.slots.read().values().filter_map(loaded));
        let idle = loaded
            .iter()
            .filter_map(|(since, slot)| Some(((*since)?, slot)))
            .filter(|_| loaded.len() > self.commons.settings.storage.loaded_colonies);
        let Some((_, slot)) = idle.min_by_key(|(since, _)| *since) else { return };
        let Some(_loading) = slot.loading.try_lock() else { return };
        let unloaded =
            slot.runner.write().take_if(|runner| is_unused(runner) && runner.idle_since().is_some());
        unloaded.into_iter().for_each(|runner| drop(runner.stop()));
    }

    /// If it is loaded.
    pub fn restart(&self, name: &ColonyName) -> Result<(), Problem> {
        let slot = self.slot(name)?;
        let stopped = slot.loading.lock();
        let was_loaded = slot.runner.read().clone().map(|runner| runner.stop()).is_some();
        drop(stopped);
        was_loaded.then(|| self.load(name)).transpose().map(drop)
    }

    /// Stops a colony, and deletes all that it has stored.
    pub fn remove(&self, name: &ColonyName) -> Result<(), Problem> {
        let slot = self.slot(name)?;
        let _loading = slot.loading.lock();
        if let Some(runner) = slot.runner.write().take() {
            let _ = runner.stop();
        }
        let (path, tests) = (self.folder.path_of(name.as_str()), self.commons.sandbox.folder_of(name));
        if tests.exists() {
            sandbox::remove_folder(&tests).map_err(|source| githost::Error::Disk {
                action: "delete",
                path: tests,
                source,
            })?;
        }
        if path.exists() {
            // Moved first, so that a crash leaves all of it or none.
            let scratch = self.scratch()?;
            std::fs::rename(&path, scratch.path().join("deleted"))
                .map_err(|source| githost::Error::Disk { action: "delete", path, source })?;
            self.folder.sync()?;
            self.indexes.of(name)?.clear()?;
        }
        // Last, so that nothing of an account's is ever taken for the operator's.
        self.directory.set_owner(name, None)?;
        self.slots.write().remove(name);
        Ok(())
    }

    fn slot(&self, name: &ColonyName) -> Result<Arc<Slot>, Problem> {
        self.slots.read().get(name).cloned().ok_or_else(|| {
            Problem::not_found(format!("there is no colony called {name}"))
                .then("create it with `ft new` or `ft import`")
        })
    }

    /// Stops them all, even if some fail to.
    pub fn stop(&self) -> Result<(), Problem> {
        self.is_stopping.store(true, Ordering::SeqCst);
        let slots = self.slots.read().clone();
        let results: Vec<_> = slots.iter().map(|(name, slot)| self.stop_one(name, slot)).collect();
        self.indexes.close()?;
        results.into_iter().collect()
    }

    fn stop_one(&self, name: &ColonyName, slot: &Slot) -> Result<(), Problem> {
        let _loading = slot.loading.lock();
        let was_stopped = slot.runner.read().clone().is_some_and(|runner| runner.stop().is_ok());
        // After a crash or a failure, what landed last is only in the journal.
        if !was_stopped && Store::awaits_checkpoint(&self.folder.subfolder(name.as_str())?)? {
            self.start(name)?.stop().map_err(|(problem, _)| problem)?;
        }
        Ok(())
    }

    fn start(&self, name: &ColonyName) -> Result<Runner, Problem> {
        let engine = Engine::open(
            self.folder.subfolder(name.as_str())?,
            &self.cache,
            self.indexes.of(name)?,
            jiff::Timestamp::now(),
        )?;
        let commons = self
            .directory
            .owner_of(name)
            .map(|owner| tenancy::commons_of(&owner, &self.commons))
            .transpose()?;
        Runner::start(engine, name.clone(), commons.unwrap_or_else(|| self.commons.clone()))
            .map_err(|cause| Problem::server(format!("cannot start {name}: {cause}")))
    }
}
