use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::sync::{Cache, DefaultLifecycle};

use crate::{Object, ObjectId};

/// Decoded objects, under one bound on memory for the whole server.
#[derive(Clone)]
pub struct ObjectCache(Arc<Cache<(u64, CacheKey), Object, BySize, foldhash::fast::RandomState>>);

/// The part of an [`ObjectCache`] that belongs to one pack or table. No other sees its objects.
pub(crate) struct CacheSpace {
    cache: ObjectCache,
    number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum CacheKey {
    Id(ObjectId),
    Offset(u64),
}

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<(u64, CacheKey), Object> for BySize {
    fn weight(&self, _: &(u64, CacheKey), object: &Object) -> u64 {
        const OVERHEAD_BYTES: u64 = 160;
        object.data.len() as u64 + OVERHEAD_BYTES
    }
}

impl ObjectCache {
    pub fn new(bytes: u64) -> Self {
        let items = (bytes / 2048).max(1) as usize;
        Self(Arc::new(Cache::with(items, bytes, BySize, Default::default(), DefaultLifecycle::default())))
    }

    pub(crate) fn space(&self) -> CacheSpace {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        CacheSpace { cache: self.clone(), number: COUNT.fetch_add(1, Ordering::Relaxed) }
    }
}

impl CacheSpace {
    pub fn get(&self, key: CacheKey) -> Option<Object> {
        self.cache.0.get(&(self.number, key))
    }

    pub fn insert(&self, key: CacheKey, object: &Object) {
        self.cache.0.insert((self.number, key), object.clone());
    }

    pub fn remove(&self, key: CacheKey) {
        self.cache.0.remove(&(self.number, key));
    }
}

impl Drop for CacheSpace {
    fn drop(&mut self) {
        self.cache.0.retain(|(number, _), _| *number != self.number);
    }
}
