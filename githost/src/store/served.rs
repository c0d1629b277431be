//! The entries of packs that clones were sent, kept in nameless files under one bound for the server.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::OpenFile;
use crate::reach::Filter;
use crate::{IdSet, ObjectId};

/// What a client that has nothing asks for.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Question {
    pub wants: IdSet,
    /// Where its history is to end.
    pub ends: Vec<ObjectId>,
    pub filter: Filter,
    pub takes_offset_deltas: bool,
}

pub(crate) struct Served {
    pub question: Question,
    pub objects: Arc<IdSet>,
    /// Holds the pack up to the end of those objects' entries.
    pub(super) file: OpenFile,
    pub(super) len: u64,
    /// The checksum of the pack that holds nothing else, if such a one was sent.
    pub(super) checksum: Option<ObjectId>,
}

pub(super) struct ServedPacks {
    pub bytes: u64,
    /// Each with the number of its repository, the newest first.
    kept: Mutex<VecDeque<(u64, Arc<Served>)>>,
}

impl ServedPacks {
    const MOST: usize = 64;

    pub fn new(bytes: u64) -> Self {
        Self { bytes, kept: Mutex::default() }
    }

    /// Those that answer `question`, or did before its wants moved on.
    pub fn like(&self, repository: u64, question: &Question) -> Vec<Arc<Served>> {
        let is_alike = |other: &Question| {
            (&other.ends, other.filter, other.takes_offset_deltas)
                == (&question.ends, question.filter, question.takes_offset_deltas)
        };
        let kept = self.kept.lock();
        kept.iter()
            .filter(|(number, served)| *number == repository && is_alike(&served.question))
            .map(|(_, served)| served.clone())
            .collect()
    }

    /// Keeps `new`, in place of `replaced` and of older shallow packs, which cannot be added to.
    pub fn insert(&self, repository: u64, new: Served, replaced: Option<&Arc<Served>>) {
        const SHALLOW_KEPT: usize = 4;
        let (mut kept, mut shallow) = (self.kept.lock(), 0);
        kept.retain(|(number, old)| {
            let is_shallow = *number == repository && !old.question.ends.is_empty();
            shallow += usize::from(is_shallow);
            let is_replaced = replaced.is_some_and(|replaced| Arc::ptr_eq(replaced, old))
                || (*number == repository && old.question == new.question);
            !(is_replaced || is_shallow && shallow >= SHALLOW_KEPT)
        });
        kept.push_front((repository, Arc::new(new)));
        // An id in memory is dearer than a byte on disk.
        let weight = |served: &Served| served.len + 400 * served.objects.len() as u64;
        while kept.len() > Self::MOST
            || kept.iter().map(|(_, served)| weight(served)).sum::<u64>() > self.bytes
        {
            kept.pop_back();
        }
    }

    pub fn forget(&self, repository: u64) {
        self.kept.lock().retain(|(number, _)| *number != repository);
    }
}
