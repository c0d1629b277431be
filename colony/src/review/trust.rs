//! How far the reflex is trusted: in which regions it may act alone, and which of its detectors count.

use std::collections::BTreeSet;

use config::{Policy, ReviewPolicy};
use githost::RepoPath;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Oversight;
use crate::Colony;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trust {
    /// Landings that a proof, a second opinion or a person has confirmed since the last revocation.
    pub confirmed: u32,
    pub revoked: Option<Revocation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revocation {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub why: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Detector {
    pub fired: u32,
    /// How many of those changes a second opinion or a person then approved.
    pub overruled: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Probation {
    Deciding,
    /// Its answer is only recorded.
    Advisory,
    Off,
}

impl Detector {
    pub fn probation(self, policy: &ReviewPolicy) -> Probation {
        match f64::from(self.overruled) / f64::from(self.fired) {
            _ if self.fired < policy.probation_fires => Probation::Deciding,
            share if share > policy.probation_off => Probation::Off,
            share if share >= policy.probation_advisory => Probation::Advisory,
            _ => Probation::Deciding,
        }
    }
}

impl Trust {
    pub fn is_earned(&self, policy: &ReviewPolicy) -> bool {
        policy.autonomy && self.confirmed >= policy.autonomy_after
    }
}

impl Colony {
    /// If the reflex may land a change to all these paths alone, the fewest confirmed landings in any of their regions.
    pub fn autonomy<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Option<u32> {
        let earned =
            |region| self.oversight.trust.get(region).filter(|trust| trust.is_earned(&self.policy.review));
        regions(&self.policy, paths).iter().map(|region| earned(region).map(|trust| trust.confirmed)).min()?
    }

    pub fn probation(&self, detector: &str) -> Probation {
        self.oversight.detectors.get(detector).copied().unwrap_or_default().probation(&self.policy.review)
    }
}

impl Oversight {
    pub(super) fn earn(&mut self, policy: &Policy, paths: &[RepoPath]) {
        regions(policy, paths)
            .into_iter()
            .for_each(|region| self.trust.entry(region).or_default().confirmed += 1);
    }

    pub(super) fn revoke<'a>(
        &mut self,
        policy: &Policy,
        paths: impl IntoIterator<Item = &'a RepoPath>,
        why: &str,
        at: Timestamp,
    ) {
        for region in regions(policy, paths) {
            if let Some(trust) = self.trust.get_mut(&region) {
                *trust = Trust { confirmed: 0, revoked: Some(Revocation { at, why: why.into() }) };
            }
        }
    }
}

fn regions<'a>(policy: &Policy, paths: impl IntoIterator<Item = &'a RepoPath>) -> BTreeSet<RepoPath> {
    paths.into_iter().map(|path| path.leading_folders(policy.lanes.region_depth.into())).collect()
}
