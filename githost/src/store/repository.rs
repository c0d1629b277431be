use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::RwLock;

use super::layers::Layers;
use super::{Folder, ObjectCache};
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
    pub cache: ObjectCache,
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
        &self.0.cache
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
