//! A server's colonies, each loaded on first use and again after its storage has failed.

mod replica;
mod tending;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use cluster::{Cluster, Progress};
use colony::{ColonyName, Problem};
use config::limits;
use githost::store::{Folder, ObjectCache, Store};
use parking_lot::{Mutex, MutexGuard, RwLock};
use replica::Cached;
pub use replica::Source;

use crate::Indexes;
use crate::accounts::tenancy;
use crate::engine::Engine;
use crate::runner::{Commons, Runner, stopped};

/// Where in a data folder the colonies are: for good, or for a node as a cache.
pub const OWN_FOLDER: &str = "colonies";
pub const CACHE_FOLDER: &str = "cache";

pub struct Colonies {
    folder: Folder,
    cluster: Option<Cluster>,
    /// For what is on its way out. Emptied at each start.
    scratch: Folder,
    pub commons: Commons,
    cache: ObjectCache,
    indexes: Indexes,
    /// In a cluster, only those that this node has had to do with.
    slots: RwLock<BTreeMap<ColonyName, Arc<Slot>>>,
    is_stopping: AtomicBool,
}

#[derive(Default)]
struct Slot {
    runner: RwLock<Option<Arc<Runner>>>,
    /// Held while loading, so that a folder never has two engines.
    loading: Mutex<Cached>,
    /// How far a standby has brought the index. Held while it does so, and taken after `loading`.
    indexed: Mutex<Progress>,
    /// When something that a node did unasked last failed.
    failed_at: Mutex<Option<Instant>>,
}

impl Slot {
    /// The caller holds `loading`.
    fn unload(&self) {
        let runner = self.runner.write().take();
        runner.inspect(|runner| runner.abandon());
    }
}

impl Colonies {
    pub fn open(data: &Folder, cluster: Option<Cluster>, commons: Commons) -> githost::Result<Self> {
        let folder = data.subfolder(if cluster.is_some() { CACHE_FOLDER } else { OWN_FOLDER })?;
        let names = folder.list()?.into_iter().filter_map(|name| name.parse().ok());
        let _ = std::fs::remove_dir_all(data.path_of("scratch"));
        Ok(Self {
            scratch: data.subfolder("scratch")?,
            slots: RwLock::new(names.map(|name| (name, Arc::default())).collect()),
            folder,
            cache: ObjectCache::new(&commons.settings.storage),
            indexes: Indexes::new(data.subfolder("index")?, &commons.settings.storage),
            commons,
            cluster,
            is_stopping: AtomicBool::new(false),
        })
    }

    pub fn names(&self) -> Vec<ColonyName> {
        match &self.cluster {
            Some(cluster) => cluster.roster().colonies.keys().filter_map(|name| name.parse().ok()).collect(),
            None => self.slots.read().keys().cloned().collect(),
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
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
    pub fn reserve(&self, name: &ColonyName) -> githost::Result<bool> {
        if let Some(cluster) = &self.cluster {
            return Ok(cluster.create_colony(name.as_str())?);
        }
        let mut slots = self.slots.write();
        Ok(!slots.contains_key(name) && slots.insert(name.clone(), Arc::default()).is_none())
    }

    /// The colony as last loaded, running or not, without touching the disk. `None` once it has had another writer.
    pub fn loaded(&self, name: &ColonyName) -> Option<Arc<Runner>> {
        let runner = self.slots.read().get(name)?.runner.read().clone()?;
        let is_writer = |cluster: &Cluster| {
            cluster.roster().colonies.get(name.as_str()).is_some_and(|place| place.epoch == runner.epoch)
        };
        self.cluster.as_ref().is_none_or(is_writer).then_some(runner)
    }

    /// The colony, if it takes writes, and has what its account now gives it.
    pub fn running(&self, name: &ColonyName) -> Option<Arc<Runner>> {
        self.loaded(name).filter(|runner| {
            runner.is_running() && runner.revision == self.commons.directory.revision_of_owner(name)
        })
    }

    /// The running colony. Blocks while it loads.
    pub fn load(&self, name: &ColonyName) -> Result<Arc<Runner>, Problem> {
        self.in_slot(name, |slot, mut cached| {
            if let Some(runner) = self.running(name) {
                return Ok(runner);
            }
            let previous = slot.runner.read().clone();
            if let Some(Err((_, since))) = previous.map(|runner| runner.stop()) {
                std::thread::sleep(limits::REOPEN_PAUSE.saturating_sub(since.elapsed()));
            }
            let runner = Arc::new(self.start(name, slot, &mut cached)?);
            *slot.runner.write() = Some(runner.clone());
            tokio::spawn(crate::upstream::keep_in_step(runner.clone(), name.clone(), self.commons.clone()));
            self.make_room();
            Ok(runner)
        })
    }

    /// Past the limit, unloads the colony that has been idle longest. Each one that is loaded has a thread.
    fn make_room(&self) {
        /// Its slot, and the task that syncs it. Any other holder is a caller.
        const OWN_HOLDERS: usize = 2;
        let is_unused =
            |runner: &Arc<Runner>| Arc::strong_count(runner) <= OWN_HOLDERS && runner.queued() == 0;
        let loaded = |(name, slot): (&ColonyName, &Arc<Slot>)| {
            let idle_since = slot
                .runner
                .read()
                .as_ref()
                .map(|runner| runner.idle_since().filter(|_| is_unused(runner)))?;
            Some((idle_since, name.clone(), slot.clone()))
        };
        let loaded = Vec::from_iter(self.slots.read().iter().filter_map(loaded));
        let idle = loaded
            .iter()
            .filter_map(|(since, name, slot)| Some(((*since)?, name, slot)))
            .filter(|_| loaded.len() > self.commons.settings.storage.loaded_colonies);
        let Some((_, name, slot)) = idle.min_by_key(|(since, ..)| *since) else { return };
        let Some(_loading) = slot.loading.try_lock() else { return };
        let unloaded =
            slot.runner.write().take_if(|runner| is_unused(runner) && runner.idle_since().is_some());
        if let Some(runner) = unloaded {
            let _ = runner.stop();
            let _ = self.release(name, false);
        }
    }

    fn release(&self, name: &ColonyName, is_wanted: bool) -> githost::Result<()> {
        Ok(self.cluster.iter().try_for_each(|cluster| cluster.release(name.as_str(), is_wanted))?)
    }

    /// Stops a colony, and deletes all that it has stored.
    pub fn remove(&self, name: &ColonyName) -> Result<(), Problem> {
        self.in_slot(name, |slot, mut cached| {
            slot.unload();
            *cached = Cached::default();
            self.cluster
                .iter()
                .try_for_each(|cluster| cluster.delete_colony(name.as_str()))
                .map_err(githost::Error::from)?;
            self.remove_files(name, slot)?;
            // Last, so that nothing of an account's is ever taken for the operator's.
            self.commons.directory.disown(name, || {
                let Some(cluster) = &self.cluster else { return Ok(false) };
                cluster.look().map_err(githost::Error::from)?;
                Ok(cluster.roster().colonies.contains_key(name.as_str()))
            })?;
            self.slots.write().remove(name);
            Ok(())
        })
    }

    /// The caller holds `loading`, and has unloaded it.
    fn remove_files(&self, name: &ColonyName, slot: &Slot) -> githost::Result<()> {
        let mut indexed = slot.indexed.lock();
        *indexed = Progress::default();
        self.remove_test_folder(name)?;
        let path = self.folder.path_of(name.as_str());
        if path.exists() {
            // Moved first, so that a crash leaves all of it or none.
            let scratch = self.scratch()?;
            std::fs::rename(&path, scratch.path().join("deleted"))
                .map_err(|source| githost::Error::Disk { action: "delete", path, source })?;
            self.folder.sync()?;
            self.indexes.of(name)?.clear()?;
        }
        Ok(())
    }

    fn remove_test_folder(&self, name: &ColonyName) -> githost::Result<()> {
        let path = self.commons.sandbox.folder_of(name);
        let removed = if path.exists() { sandbox::remove_folder(&path) } else { Ok(()) };
        removed.map_err(|source| githost::Error::Disk { action: "delete", path, source })
    }

    /// Does `work` with `loading` held. A slot can be removed while this waits for it, and the name then has another or none.
    fn in_slot<T>(
        &self,
        name: &ColonyName,
        work: impl FnOnce(&Slot, MutexGuard<'_, Cached>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        loop {
            let slot = self.slot(name)?;
            let cached = slot.loading.lock();
            if self.is_stopping() {
                return Err(stopped());
            } else if Arc::ptr_eq(&slot, &self.slot(name)?) {
                return work(&slot, cached);
            }
        }
    }

    fn slot(&self, name: &ColonyName) -> Result<Arc<Slot>, Problem> {
        let known = self.slots.read().get(name).cloned();
        match &self.cluster {
            None => known,
            Some(cluster) if !cluster.roster().colonies.contains_key(name.as_str()) => None,
            Some(_) => known.or_else(|| Some(self.slots.write().entry(name.clone()).or_default().clone())),
        }
        .ok_or_else(|| no_colony(name))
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
        let mut cached = slot.loading.lock();
        let _indexed = slot.indexed.lock();
        if self.cluster.is_some() {
            // All that was acknowledged is in the database, and the next writer is already at work.
            slot.unload();
            return Ok(());
        }
        let stopped = slot.runner.read().clone().map(|runner| runner.stop().is_ok());
        if stopped != Some(true) && Store::awaits_checkpoint(&self.folder.subfolder(name.as_str())?)? {
            // After a crash or a failure, what landed last is only in the journal.
            self.start(name, slot, &mut cached)?.stop().map_err(|(problem, _)| problem)?;
        }
        Ok(())
    }

    fn start(&self, name: &ColonyName, slot: &Slot, cached: &mut Cached) -> Result<Runner, Problem> {
        let (engine, lease) = match &self.cluster {
            Some(cluster) => {
                self.require_turn(cluster, name)?;
                self.take_over(cluster, name, slot, cached).map(|(engine, lease)| (engine, Some(lease)))?
            }
            None => {
                let (folder, index) = (self.folder.subfolder(name.as_str())?, self.indexes.of(name)?);
                (Engine::open(folder, &self.cache, index, jiff::Timestamp::now())?, None)
            }
        };
        // In this order, an edit between the two leads only to one more start.
        let (revision, owner) =
            (self.commons.directory.revision_of_owner(name), self.commons.directory.owner_of(name));
        let commons = owner
            .map_or_else(|| Ok(self.commons.clone()), |owner| tenancy::commons_of(&owner, &self.commons))?;
        Runner::start(engine, lease, name.clone(), Commons { revision, ..commons })
            .map_err(|cause| Problem::server(format!("cannot start {name}: {cause}")))
    }
}

fn no_colony(name: &ColonyName) -> Problem {
    Problem::not_found(format!("there is no colony called {name}"))
        .then("create it with `ft new` or `ft import`")
}
