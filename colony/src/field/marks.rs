use std::collections::BTreeMap;

use githost::RepoPath;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Area;

/// How long each kind of mark takes to fade by half.
pub const TRAIL: SignedDuration = SignedDuration::from_mins(10);
pub const FAILURE: SignedDuration = SignedDuration::from_mins(10);
pub const DANGER: SignedDuration = SignedDuration::from_hours(2);
/// Below this strength a mark no longer counts.
pub const FAINT: f64 = 0.05;
/// A sweeping change marks only this many of its files, so that it wipes out no other marks.
pub const PER_CHANGE: usize = 256;

/// A count of events, each of which fades.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Fading(f64, i64);

impl Fading {
    pub fn at(self, half_life: SignedDuration, now: Timestamp) -> f64 {
        self.0 * fade(SignedDuration::from_millis(now.as_millisecond() - self.1), half_life)
    }

    pub fn add(&mut self, half_life: SignedDuration, now: Timestamp) {
        *self = Self(self.at(half_life, now) + 1.0, now.as_millisecond());
    }
}

/// What is left of 1 after `age`. A clock that has jumped back strengthens nothing.
pub fn fade(age: SignedDuration, half_life: SignedDuration) -> f64 {
    (-age.as_secs_f64().max(0.0) / half_life.as_secs_f64()).exp2()
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Trail {
    pub(super) strength: Fading,
    /// The position on trunk of the last landing there.
    pub position: u64,
}

impl Trail {
    pub(super) fn lay(&mut self, position: u64, now: Timestamp) {
        self.strength.add(TRAIL, now);
        self.position = position;
    }
}

/// A value for each of the paths touched most lately, so that memory stays level at any rate of landing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Latest<T> {
    newer: BTreeMap<RepoPath, T>,
    older: BTreeMap<RepoPath, T>,
}

impl<T: Default> Latest<T> {
    const GENERATION: usize = 4096;

    pub fn get(&self, path: &RepoPath) -> Option<&T> {
        self.newer.get(path).or_else(|| self.older.get(path))
    }

    pub fn entry(&mut self, path: &RepoPath) -> &mut T {
        let earlier = self.older.remove(path);
        if self.newer.len() >= Self::GENERATION && !self.newer.contains_key(path) {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.entry(path.clone()).or_insert_with(|| earlier.unwrap_or_default())
    }

    pub fn within<'a>(&'a self, area: &'a Area) -> impl Iterator<Item = (&'a RepoPath, &'a T)> {
        let root = area.root();
        let from_root = move |marks: &'a BTreeMap<RepoPath, T>| {
            marks
                .range::<RepoPath, _>(root..)
                .take_while(move |(path, _)| path.as_bytes().starts_with(root.as_bytes()))
        };
        from_root(&self.newer).chain(from_root(&self.older)).filter(|(path, _)| area.covers(path))
    }
}
