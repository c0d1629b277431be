//! The objects journalled since the last checkpoint, held in memory as the journal has them.

use std::borrow::Cow;
use std::sync::OnceLock;

use bytes::Bytes;
use config::limits;
use parking_lot::RwLock;

use super::frame::Record;
use super::{CacheKey, CacheSpace};
use crate::overlay::NewObject;
use crate::pack::{delta, zlib};
use crate::{Error, IdMap, Kind, Object, ObjectId, Result};

/// An object's data compressed, once a client has been sent that.
type KeptStream = OnceLock<Box<[u8]>>;

pub(crate) struct Recent {
    objects: RwLock<IdMap<(Stored, KeptStream)>>,
    /// The objects that are stored as deltas, built.
    cache: CacheSpace,
}

#[derive(Clone)]
pub(crate) struct Stored {
    pub kind: Kind,
    /// If set, `data` is a delta on this earlier object of the same table.
    pub base: Option<ObjectId>,
    pub data: Bytes,
    depth: u8,
}

impl Stored {
    /// The length of the object itself.
    pub fn size(&self) -> Option<u64> {
        let size = if self.base.is_some() { delta::result_size(&self.data)? } else { self.data.len() };
        Some(size as u64)
    }
}

impl Recent {
    pub fn new(cache: CacheSpace) -> Self {
        Self { objects: RwLock::default(), cache }
    }

    pub fn stored(&self, id: ObjectId) -> Option<Stored> {
        self.objects.read().get(&id).map(|(stored, _)| stored.clone())
    }

    /// An object's position in the order of arrival.
    pub fn position_of(&self, id: ObjectId) -> Option<usize> {
        self.objects.read().get_index_of(&id)
    }

    pub fn stored_at(&self, position: usize) -> Stored {
        self.objects.read()[position].0.clone()
    }

    /// Passes the data at `position` to `read` as a zlib stream, which is kept for the next client if `keeps`.
    pub fn with_stream<T>(&self, position: usize, keeps: bool, read: impl FnOnce(&[u8]) -> T) -> T {
        if let Some(stream) = self.objects.read()[position].1.get() {
            return read(stream);
        }
        let mut stream = Vec::new();
        zlib::deflate(&self.stored_at(position).data, &mut stream);
        if keeps {
            self.objects.read()[position].1.get_or_init(|| stream[..].into());
        }
        read(&stream)
    }

    pub fn ids(&self) -> Vec<ObjectId> {
        self.objects.read().keys().copied().collect()
    }

    pub fn find(&self, id: ObjectId) -> Result<Option<Object>> {
        let Some(Stored { kind, base, data, .. }) = self.stored(id) else { return Ok(None) };
        let Some(base) = base else { return Ok(Some(Object { kind, data })) };
        if let Some(object) = self.cache.get(CacheKey::Id(id)) {
            return Ok(Some(object));
        }
        let built = self.find(base)?.and_then(|base| delta::apply(&base.data, &data));
        let object = Object { kind, data: built.ok_or(Error::Missing(id))?.into() };
        self.cache.insert(CacheKey::Id(id), &object);
        Ok(Some(object))
    }

    /// How to journal `new`: each object as a delta on its predecessor, where this table will hold that.
    pub(super) fn records<'a>(&self, new: &'a IdMap<NewObject>) -> Result<Vec<Record<'a>>> {
        let depth_here = |id| self.objects.read().get(&id).map(|(stored, _)| stored.depth);
        let mut depths: Vec<u8> = Vec::with_capacity(new.len());
        let mut records = Vec::with_capacity(new.len());
        for (&id, NewObject { object, predecessor }) in new {
            if let Some(depth) = depth_here(id) {
                depths.push(depth);
                continue;
            }
            let base = match predecessor.map(|base| (base, new.get_full(&base))) {
                Some((base, Some((at, _, earlier)))) if at < depths.len() => {
                    Some((base, depths[at], earlier.object.clone()))
                }
                Some((base, _)) => {
                    depth_here(base).zip(self.find(base)?).map(|(depth, old)| (base, depth, old))
                }
                None => None,
            };
            let delta = base
                .filter(|(_, depth, old)| *depth < limits::WRITTEN_DELTA_DEPTH && old.kind == object.kind)
                .and_then(|(base, depth, old)| {
                    Some((base, depth + 1, delta::encode(&old.data, &object.data)?))
                });
            let (base, depth, data) = match delta {
                Some((base, depth, delta)) => (Some(base), depth, Cow::Owned(delta)),
                None => (None, 0, Cow::Borrowed(&object.data[..])),
            };
            depths.push(depth);
            records.push(Record { id, kind: object.kind, base, data });
        }
        Ok(records)
    }

    /// Takes in `records`, which were read out of `frame`.
    pub(super) fn extend(&self, frame: &Bytes, records: Vec<Record<'_>>) {
        let mut objects = self.objects.write();
        for Record { id, kind, base, data } in records {
            let depth =
                base.and_then(|base| objects.get(&base)).map_or(0, |(base, _)| base.depth.saturating_add(1));
            objects.entry(id).or_insert_with(|| {
                (Stored { kind, base, depth, data: frame.slice_ref(&data) }, OnceLock::new())
            });
        }
    }

    /// Keeps the newest version of each tree in `new` built, since the next change will edit it.
    pub(super) fn keep_built(&self, new: &IdMap<NewObject>) {
        let mut replaced = crate::IdSet::default();
        for (id, NewObject { object, predecessor }) in new.iter().rev() {
            if object.kind == Kind::Tree {
                if !replaced.contains(id) {
                    self.cache.insert(CacheKey::Id(*id), object);
                }
                replaced.extend(*predecessor);
            }
        }
        replaced.into_iter().for_each(|id| self.cache.remove(CacheKey::Id(id)));
    }
}
