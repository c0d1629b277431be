//! Objects that are not stored yet, laid over those that are.

use bytes::Bytes;

use crate::pack::{Pack, StagedPack};
use crate::store::Hold;
use crate::{IdMap, Kind, Object, ObjectId, Objects, Result};

/// Objects on their way into a repository. Dropping them leaves no trace.
#[derive(Default)]
pub struct Additions {
    pub(crate) objects: IdMap<NewObject>,
    pub(crate) packs: Vec<StagedPack>,
    /// On the stored objects that these link to.
    pub(crate) holds: Vec<Hold>,
}

pub(crate) struct NewObject {
    pub object: Object,
    /// The version that this one replaces, and so a good base for a delta.
    pub predecessor: Option<ObjectId>,
}

impl Additions {
    /// The objects held in memory, oldest first.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = (ObjectId, &Object)> {
        self.objects.iter().map(|(id, new)| (*id, &new.object))
    }

    pub(crate) fn holds(&self, id: ObjectId) -> bool {
        self.objects.contains_key(&id) || self.packed(id).is_some()
    }

    fn packed(&self, id: ObjectId) -> Option<(&Pack, u64)> {
        self.packs.iter().find_map(|staged| Some((&staged.pack, staged.pack.offset_of(id)?)))
    }

    fn insert(&mut self, id: ObjectId, new: NewObject) {
        self.objects.entry(id).or_insert(new);
    }
}

/// Reads through to `below`, and keeps what is written to itself.
pub struct Overlay<'a> {
    below: &'a dyn Objects,
    pub(crate) added: Additions,
}

impl<'a> Overlay<'a> {
    pub fn new(below: &'a dyn Objects) -> Self {
        Self::with(below, Additions::default())
    }

    pub fn with(below: &'a dyn Objects, added: Additions) -> Self {
        Self { below, added }
    }

    /// Adds an object whose links are all readable here. `predecessor` is the version it replaces.
    pub fn write(
        &mut self,
        kind: Kind,
        data: impl Into<Bytes>,
        predecessor: Option<ObjectId>,
    ) -> Result<ObjectId> {
        let data = data.into();
        let id = ObjectId::of(kind, &data)?;
        self.added.insert(id, NewObject { object: Object { kind, data }, predecessor });
        Ok(id)
    }

    pub(crate) fn below(&self) -> &dyn Objects {
        self.below
    }

    /// Keeps `hold` until these objects are stored.
    pub fn keep(&mut self, hold: Hold) {
        self.added.holds.push(hold);
    }

    pub fn absorb(&mut self, more: Additions) {
        for (id, new) in more.objects {
            self.added.insert(id, new);
        }
        self.added.packs.extend(more.packs);
        self.added.holds.extend(more.holds);
    }

    pub fn into_additions(self) -> Additions {
        self.added
    }
}

impl Objects for Overlay<'_> {
    fn find(&self, id: ObjectId) -> Result<Option<Object>> {
        if let Some(new) = self.added.objects.get(&id) {
            return Ok(Some(new.object.clone()));
        }
        match self.added.packed(id) {
            Some((pack, offset)) => pack.object_at(offset).map(Some),
            None => self.below.find(id),
        }
    }

    fn kind_of(&self, id: ObjectId) -> Result<Option<Kind>> {
        if let Some(new) = self.added.objects.get(&id) {
            return Ok(Some(new.object.kind));
        }
        match self.added.packed(id) {
            Some((pack, offset)) => pack.kind_at(offset).map(Some),
            None => self.below.kind_of(id),
        }
    }

    fn size_of(&self, id: ObjectId) -> Result<u64> {
        if let Some(new) = self.added.objects.get(&id) {
            return Ok(new.object.data.len() as u64);
        }
        self.added.packed(id).map_or_else(|| self.below.size_of(id), |(pack, offset)| pack.size_at(offset))
    }
}

/// The empty store: an [`Overlay`] on it is a repository in memory.
impl Objects for () {
    fn find(&self, _: ObjectId) -> Result<Option<Object>> {
        Ok(None)
    }
}
