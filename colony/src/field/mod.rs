//! The field: marks on the code, through which agents keep out of each other's way.
//!
//! An open intent's need draws an agent. Claims, danger and nearness to held files push it away.
//! Trails and failures are there to be read. All of them fade.

mod chart;
mod claims;
mod companions;
mod marks;
mod megafile;
mod offers;
mod regions;
mod sense;
mod take;

use std::collections::BTreeSet;

pub use chart::{Mark, MarkKind, replay};
use claims::Claims;
pub use companions::Companions;
use config::Policy;
use githost::RepoPath;
use jiff::Timestamp;
pub use marks::Trail;
use marks::{Fading, Latest};
pub use megafile::Growth;
use offers::{Obstacle, Offers};
use regions::Region;
pub use sense::{ClaimView, MarkView, NeedView, RegionView, Sensed};
use serde::{Deserialize, Serialize};

use crate::{AgentName, Intent, IntentId, Lease, Origin};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Field {
    /// Where changes have landed.
    trails: Latest<Trail>,
    /// Where changes have gone back.
    failures: Latest<Fading>,
    /// Where a person has rejected a change.
    dangers: Latest<Fading>,
    regions: Latest<Region>,
    growths: Latest<megafile::Watch>,
    /// The rest is derived from intents and leases, or lasts only as long as the process.
    #[serde(skip)]
    claims: Claims,
    #[serde(skip)]
    offers: Offers,
    /// The intents that keep others off their footprint until they are finished.
    #[serde(skip)]
    holds: BTreeSet<IntentId>,
    #[serde(skip)]
    draws: u64,
}

impl Field {
    /// A copy without what is derived.
    pub fn durable(&self) -> Self {
        let Self { trails, failures, dangers, regions, growths, .. } = self;
        let (trails, failures, dangers) = (trails.clone(), failures.clone(), dangers.clone());
        Self {
            trails,
            failures,
            dangers,
            regions: regions.clone(),
            growths: growths.clone(),
            ..Self::default()
        }
    }

    pub fn seed(&mut self, seed: u64) {
        self.draws = seed;
    }

    /// Has takes look again at all that is parked.
    pub fn wake_all(&mut self) {
        self.offers
            .obstacles()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|obstacle| self.offers.wake(obstacle));
    }

    pub fn holder_of(&self, intent: IntentId) -> Option<&AgentName> {
        self.claims.get(intent).map(|claim| &claim.agent)
    }

    /// Puts an intent among those that a take may choose, or takes it out.
    pub fn set_offered(&mut self, intent: &Intent, is_offered: bool) {
        self.offers.withdraw(intent.id);
        if is_offered {
            self.offers.offer(intent);
        }
    }

    /// Starts or ends the hold that an intent may have on its footprint.
    pub fn set_holding(&mut self, intent: &Intent, is_live: bool) {
        if is_live && intent.declared_by == Origin::Megafile {
            self.holds.insert(intent.id);
        } else if self.holds.remove(&intent.id) {
            self.offers.wake(&Obstacle::Hold(intent.id));
        }
    }

    pub fn claim(
        &mut self,
        policy: &Policy,
        agent: &AgentName,
        intent: &Intent,
        lease: &Lease,
        now: Timestamp,
    ) {
        self.claims.lay(agent, intent, region_of(policy, intent), lease, now);
    }

    pub fn unclaim(&mut self, intent: IntentId) {
        if let Some(claim) = self.claims.lift(intent) {
            claim.footprint.into_iter().for_each(|area| self.offers.wake(&Obstacle::Claim(area)));
            self.offers.wake(&Obstacle::Region(claim.region));
        }
    }

    pub fn mark_landing(&mut self, paths: &[RepoPath], position: u64, now: Timestamp) {
        for path in paths.iter().take(marks::PER_CHANGE) {
            self.trails.entry(path).lay(position, now);
        }
    }

    pub fn mark_failure<'a>(
        &mut self,
        paths: impl Iterator<Item = &'a RepoPath>,
        is_danger: bool,
        now: Timestamp,
    ) {
        let (marks, half_life) =
            if is_danger { (&mut self.dangers, marks::DANGER) } else { (&mut self.failures, marks::FAILURE) };
        paths.take(marks::PER_CHANGE).for_each(|path| marks.entry(path).add(half_life, now));
    }
}

/// The region of an intent's first area.
fn region_of(policy: &Policy, intent: &Intent) -> RepoPath {
    let file_in = |area: &crate::Area| match area.path() {
        Some(path) if path.file_name().contains(&b'.') => path.clone(),
        _ => area.root().join(b"*"),
    };
    intent
        .footprint
        .first()
        .map(|area| file_in(area).leading_folders(policy.lanes.region_depth.into()))
        .unwrap_or_default()
}
