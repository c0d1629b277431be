use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use super::{Filter, select};
use crate::{ObjectId, Objects, RefName, Result};

/// All that some refs reach, for refs that only move forward. Each commit is walked once.
#[derive(Default)]
pub struct Reached {
    tips: HashMap<RefName, ObjectId>,
    /// Keyed digests of the ids, which take a third of the room.
    objects: HashSet<u64, foldhash::fast::RandomState>,
    key: RandomState,
}

impl Reached {
    pub fn advance(&mut self, objects: &dyn Objects, name: &RefName, tip: ObjectId) -> Result<()> {
        let new =
            select(objects, &[tip], self.tips.get(name).copied().as_slice(), Filter::default())?.objects;
        if !new.is_empty() {
            self.objects.extend(new.keys().map(|id| self.key.hash_one(id)));
            self.tips.insert(name.clone(), tip);
        }
        Ok(())
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.objects.contains(&self.key.hash_one(id))
    }
}
