//! The intents that could be taken, kept so that a take looks at only a few of them.
//!
//! One that a take finds blocked is parked behind its obstacle. When that goes, only the first behind
//! it is woken, and each wakes the next as it leaves. So a thousand intents on one busy file cost a
//! take no more than one does, and none is left parked behind nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use foldhash::HashMap;
use githost::RepoPath;

use crate::{Area, Intent, IntentId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// The region admits no more agents for now.
    Region(RepoPath),
    Claim(Area),
    /// The intent that must first split a file.
    Hold(IntentId),
}

/// Lower goes first.
pub type Rank = (Reverse<u8>, IntentId);

#[derive(Debug, Clone, Default)]
pub struct Offers {
    ready: BTreeSet<Rank>,
    parked: BTreeMap<Obstacle, BTreeSet<Rank>>,
    /// Each one's rank, and the obstacle that it is parked behind or was woken from.
    places: HashMap<IntentId, (Rank, Option<Obstacle>)>,
}

impl Offers {
    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    pub fn offer(&mut self, intent: &Intent) {
        let rank = (Reverse(intent.priority), intent.id);
        self.ready.insert(rank);
        self.places.insert(intent.id, (rank, None));
    }

    pub fn withdraw(&mut self, id: IntentId) {
        let Some((rank, obstacle)) = self.places.remove(&id) else { return };
        match (self.ready.remove(&rank), obstacle) {
            (true, Some(obstacle)) => self.wake(&obstacle),
            (false, Some(obstacle)) => drop(self.unpark(&obstacle, Some(rank))),
            (_, None) => {}
        }
    }

    pub fn park(&mut self, rank: Rank, obstacle: Obstacle) {
        self.ready.remove(&rank);
        self.parked.entry(obstacle.clone()).or_default().insert(rank);
        let woken_from =
            self.places.insert(rank.1, (rank, Some(obstacle.clone()))).and_then(|(_, earlier)| earlier);
        if let Some(earlier) = woken_from.filter(|earlier| *earlier != obstacle) {
            self.wake(&earlier);
        }
    }

    pub fn wake(&mut self, obstacle: &Obstacle) {
        let woken = self.unpark(obstacle, None);
        self.ready.extend(woken);
    }

    /// The obstacles that something is parked behind, regions first.
    pub fn obstacles(&self) -> impl Iterator<Item = &Obstacle> {
        self.parked.keys()
    }

    /// The oldest ready intent of each priority.
    pub fn fronts(&self) -> Vec<Rank> {
        let next_priority = |(priority, _): &Rank| {
            Some(*self.ready.range((Reverse(priority.0.checked_sub(1)?), IntentId::default())..).next()?)
        };
        std::iter::successors(self.ready.first().copied(), next_priority).collect()
    }

    /// The next ready intent of the same priority.
    pub fn behind(&self, rank: Rank) -> Option<Rank> {
        self.ready
            .range((Bound::Excluded(rank), Bound::Unbounded))
            .next()
            .copied()
            .filter(|next| next.0 == rank.0)
    }

    /// Takes `rank`, or else the first, from behind `obstacle`.
    fn unpark(&mut self, obstacle: &Obstacle, rank: Option<Rank>) -> Option<Rank> {
        let behind = self.parked.get_mut(obstacle)?;
        let taken = behind.take(&rank.or(behind.first().copied())?);
        if behind.is_empty() {
            self.parked.remove(obstacle);
        }
        taken
    }
}
