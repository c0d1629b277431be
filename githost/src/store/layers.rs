use std::sync::Arc;

use super::recent::Recent;
use crate::pack::Pack;
use crate::{Kind, Object, ObjectId, Objects, Result};

/// Where a repository's objects are. Whoever holds one can go on reading them through a checkpoint.
#[derive(Clone)]
pub(crate) struct Layers {
    /// Newest first: the table being filled, and the one that a checkpoint is writing, if any.
    pub tables: Vec<Arc<Recent>>,
    /// Oldest first.
    pub packs: Vec<Arc<Pack>>,
}

/// Where an object is. Sorting by this puts the base of a delta before the delta.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Pack { pack: u32, offset: u64 },
    Table { table: u32, position: usize },
}

impl Layers {
    pub fn place_of(&self, id: ObjectId) -> Option<Place> {
        let in_table = |(table, recent): (u32, &Arc<Recent>)| {
            Some(Place::Table { table, position: recent.position_of(id)? })
        };
        let in_pack = |(pack, file): (usize, &Arc<Pack>)| {
            Some(Place::Pack { pack: pack as u32, offset: file.offset_of(id)? })
        };
        (0..)
            .zip(&self.tables)
            .find_map(in_table)
            .or_else(|| self.packs.iter().enumerate().rev().find_map(in_pack))
    }
}

impl Objects for Layers {
    fn find(&self, id: ObjectId) -> Result<Option<Object>> {
        match self.place_of(id) {
            Some(Place::Table { table, .. }) => self.tables[table as usize].find(id),
            Some(Place::Pack { pack, offset }) => self.packs[pack as usize].object_at(offset).map(Some),
            None => Ok(None),
        }
    }

    fn size_of(&self, id: ObjectId) -> Result<u64> {
        let size = match self.place_of(id) {
            Some(Place::Table { table, position }) => self.tables[table as usize].stored_at(position).size(),
            Some(Place::Pack { pack, offset }) => Some(self.packs[pack as usize].size_at(offset)?),
            None => None,
        };
        size.ok_or(crate::Error::Missing(id))
    }

    fn kind_of(&self, id: ObjectId) -> Result<Option<Kind>> {
        match self.place_of(id) {
            Some(Place::Table { table, position }) => {
                Ok(Some(self.tables[table as usize].stored_at(position).kind))
            }
            Some(Place::Pack { pack, offset }) => self.packs[pack as usize].kind_at(offset).map(Some),
            None => Ok(None),
        }
    }
}
