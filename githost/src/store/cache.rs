use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::sync::{Cache, DefaultLifecycle};

use super::served::ServedPacks;
use crate::{Object, ObjectId};

/// Decoded objects and served packs, each under one bound for the whole server.
#[derive(Clone)]
pub struct ObjectCache {
    objects: Arc<Cache<(u64, CacheKey), Object, BySize, foldhash::fast::RandomState>>,
    pub(super) served: Arc<ServedPacks>,
}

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
    pub fn new(storage: &config::Storage) -> Self {
        let bytes = storage.object_cache_bytes;
        let options = quick_cache::OptionsBuilder::new()
            .estimated_items_capacity((bytes / 2048).max(1) as usize)
            .weight_capacity(bytes)
            .hot_allocation(config::limits::CACHE_REUSED_SHARE)
            .build()
            .expect("a capacity is given");
        Self {
            objects: Arc::new(Cache::with_options(
                options,
                BySize,
                Default::default(),
                DefaultLifecycle::default(),
            )),
            served: Arc::new(ServedPacks::new(storage.served_pack_bytes)),
        }
    }

    pub(crate) fn space(&self) -> CacheSpace {
        CacheSpace { cache: self.clone(), number: Self::unused_number() }
    }

    pub(super) fn unused_number() -> u64 {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        COUNT.fetch_add(1, Ordering::Relaxed)
    }
}

impl CacheSpace {
    pub fn get(&self, key: CacheKey) -> Option<Object> {
        self.cache.objects.get(&(self.number, key))
    }

    pub fn insert(&self, key: CacheKey, object: &Object) {
        self.cache.objects.insert((self.number, key), object.clone());
    }

    pub fn remove(&self, key: CacheKey) {
        self.cache.objects.remove(&(self.number, key));
    }
}

impl Drop for CacheSpace {
    fn drop(&mut self) {
        self.cache.objects.retain(|(number, _), _| *number != self.number);
    }
}
