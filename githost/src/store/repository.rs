use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, MutexGuard, RwLock};

use super::holds::Holds;
use super::layers::Layers;
use super::{Folder, Hold, LargeFiles, ObjectCache, Question, Served};
use crate::reach::Reached;
use crate::{Kind, Object, ObjectId, Objects, RefName, Result};

pub type Refs = BTreeMap<RefName, ObjectId>;

/// The reading side of a [`super::Store`]: what is durable, shared with any number of threads.
///
/// Every object here has all that it links to here as well.
#[derive(Clone)]
pub struct Repository(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub layers: RwLock<Arc<Layers>>,
    pub refs: RwLock<Refs>,
    pub pack_folder: Folder,
    pub large_files: LargeFiles,
    pub learned: Arc<Learned>,
    pub holds: Mutex<Holds>,
    /// Whether a repack has failed while replacing the snapshot.
    pub is_in_doubt: AtomicBool,
}

/// What serving has taught about a history. It holds for as long as that only grows.
pub(super) struct Learned {
    pub cache: ObjectCache,
    /// Its number in that cache.
    pub number: u64,
    pub reached: Mutex<Reached>,
}

impl Learned {
    pub fn new(cache: &ObjectCache) -> Arc<Self> {
        Arc::new(Self {
            cache: cache.clone(),
            number: ObjectCache::unused_number(),
            reached: Mutex::default(),
        })
    }
}

impl Drop for Learned {
    fn drop(&mut self) {
        self.cache.served.forget(self.number);
    }
}

/// What a repository's packs take up.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub packs: usize,
    pub bytes: u64,
}

impl Repository {
    pub fn target_of(&self, name: &RefName) -> Option<ObjectId> {
        self.0.refs.read().get(name).copied()
    }

    /// The refs whose names start with one of `prefixes`, all at one moment.
    pub fn refs_under(&self, prefixes: &[impl AsRef<str>]) -> Refs {
        let refs = self.0.refs.read();
        let found = prefixes.iter().flat_map(|prefix| refs_under(&refs, prefix.as_ref()));
        found.map(|(name, id)| (name.clone(), *id)).collect()
    }

    /// Keeps `ids` from being collected. One that is found here afterwards stays, with all that it reaches.
    pub fn hold(&self, ids: &[ObjectId]) -> Hold {
        self.0.holds.lock().add(ids)
    }

    pub fn large_files(&self) -> &LargeFiles {
        &self.0.large_files
    }

    pub fn usage(&self) -> Usage {
        let packs = &self.layers().packs;
        Usage { packs: packs.len(), bytes: packs.iter().map(|pack| pack.len() as u64).sum() }
    }

    pub(crate) fn reached(&self) -> MutexGuard<'_, Reached> {
        self.0.learned.reached.lock()
    }

    pub(crate) fn served_like(&self, question: &Question) -> Vec<Arc<Served>> {
        self.cache().served.like(self.0.learned.number, question)
    }

    pub(crate) fn layers(&self) -> Arc<Layers> {
        self.0.layers.read().clone()
    }

    pub(super) fn change_layers(&self, change: impl FnOnce(&mut Layers)) {
        change(Arc::make_mut(&mut self.0.layers.write()));
    }

    pub(crate) fn pack_folder(&self) -> &Folder {
        &self.0.pack_folder
    }

    pub(crate) fn cache(&self) -> &ObjectCache {
        &self.0.learned.cache
    }
}

pub(super) fn refs_under<'a, T>(
    refs: &'a BTreeMap<RefName, T>,
    prefix: &'a str,
) -> impl Iterator<Item = (&'a RefName, &'a T)> {
    let from = refs.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
    from.take_while(move |(name, _)| name.as_str().starts_with(prefix))
}

impl Objects for Repository {
    fn find(&self, id: ObjectId) -> Result<Option<Object>> {
        self.layers().find(id)
    }

    fn size_of(&self, id: ObjectId) -> Result<u64> {
        self.layers().size_of(id)
    }

    fn kind_of(&self, id: ObjectId) -> Result<Option<Kind>> {
        self.layers().kind_of(id)
    }
}
