//! Keeps the objects that work in progress builds on from being collected under it.

use std::sync::{Arc, Weak};

use crate::ObjectId;

/// While this lives, no repack drops its objects or what they reach.
#[derive(Clone)]
pub struct Hold(#[expect(dead_code, reason = "it counts by being alive")] Arc<[ObjectId]>);

#[derive(Default)]
pub(super) struct Holds {
    live: Vec<Weak<[ObjectId]>>,
    /// While a repack runs: all that has been held since it took its roots.
    pub late: Option<Vec<ObjectId>>,
}

impl Holds {
    pub fn add(&mut self, ids: &[ObjectId]) -> Hold {
        if self.live.len() == self.live.capacity() {
            self.live.retain(|hold| hold.strong_count() > 0);
            self.live.reserve(self.live.len());
        }
        if let Some(late) = &mut self.late {
            late.extend(ids);
        }
        let ids = Arc::from(ids);
        self.live.push(Arc::downgrade(&ids));
        Hold(ids)
    }

    /// What is held now. Later holds gather in `late`.
    pub fn start_collecting(&mut self) -> Vec<ObjectId> {
        self.late = Some(Vec::new());
        self.live.iter().filter_map(Weak::upgrade).flat_map(|ids| ids.to_vec()).collect()
    }
}
