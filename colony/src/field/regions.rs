//! Admission: a region where work keeps going back takes on agents only as fast as it lands work.

use config::FieldPolicy;
use githost::RepoPath;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::marks::Fading;
use super::{Field, Obstacle};

const MEMORY: SignedDuration = SignedDuration::from_mins(5);
/// Fewer recent returns than this are chance.
const EVIDENCE: f64 = 2.5;
/// From this branching ratio on, a region is contended.
const CONTENDED: f64 = 0.25;
/// From this one on, each landing sends back more work than it finishes: a cascade.
const CASCADING: f64 = 1.0;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Region {
    landings: Fading,
    /// Changes sent back because another landed first.
    returns: Fading,
    /// Admissions earned by landings and not yet used.
    credit: f64,
}

impl Region {
    /// Stale returns for each landing, lately.
    pub fn branching_ratio(&self, now: Timestamp) -> f64 {
        let returns = self.returns.at(MEMORY, now);
        if returns < EVIDENCE { 0.0 } else { returns / self.landings.at(MEMORY, now).max(1.0) }
    }

    pub fn is_cascading(&self, now: Timestamp) -> bool {
        self.branching_ratio(now) >= CASCADING
    }

    /// Whether one more agent would need a credit to get in.
    pub fn is_full(&self, policy: &FieldPolicy, holders: usize, now: Timestamp) -> bool {
        let room = if self.is_cascading(now) { 1 } else { policy.crowd as usize };
        policy.admission && self.branching_ratio(now) >= CONTENDED && holders >= room
    }

    pub fn admits(&self, policy: &FieldPolicy, holders: usize, now: Timestamp) -> bool {
        !self.is_full(policy, holders, now) || self.credit >= 1.0
    }
}

impl Field {
    pub fn count_landing(&mut self, region: &RepoPath, now: Timestamp) {
        /// Credit cannot be saved up for a rush.
        const MOST_CREDIT: f64 = 2.0;
        let state = self.regions.entry(region);
        let earned = if state.is_cascading(now) { 0.5 } else { 1.0 };
        state.landings.add(MEMORY, now);
        state.credit = (state.credit + earned).min(MOST_CREDIT);
        self.offers.wake(&Obstacle::Region(region.clone()));
    }

    pub fn count_stale_return(&mut self, region: &RepoPath, now: Timestamp) {
        self.regions.entry(region).returns.add(MEMORY, now);
    }

    /// Charges a region for the agent that is about to claim in it.
    pub fn count_admission(&mut self, policy: &config::Policy, intent: &crate::Intent, now: Timestamp) {
        let region = super::region_of(policy, intent);
        if self
            .regions
            .get(&region)
            .is_some_and(|state| state.is_full(&policy.field, self.claims.holders_in(&region), now))
        {
            let state = self.regions.entry(&region);
            state.credit = (state.credit - 1.0).max(0.0);
        }
    }
}
