//! The claims that leases lay on files. Their clocks are not journalled, and restart with the process.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use githost::RepoPath;
use jiff::Timestamp;

use crate::area::PathIndex;
use crate::{AgentName, Area, Intent, IntentId, Lease};

/// Why work on a file may disturb a claim that does not cover it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    #[default]
    Import,
    /// How usually they change together, in percent.
    Cochange(u8),
}

#[derive(Debug, Clone)]
pub struct Claim {
    pub intent: IntentId,
    pub agent: AgentName,
    pub footprint: Vec<Area>,
    pub region: RepoPath,
    near: Vec<(RepoPath, Nearness)>,
    /// When its agent was last heard from.
    pub heard_at: Timestamp,
}

#[derive(Debug, Clone, Default)]
pub struct Claims {
    by_intent: BTreeMap<IntentId, Claim>,
    /// To each claim and the position of an area in its footprint.
    by_root: PathIndex<(), (IntentId, usize)>,
    by_nearness: PathIndex<(), (IntentId, Nearness)>,
    holders: HashMap<RepoPath, usize>,
    /// Those that keep others away, and those that have faded too far for that, by when last heard from.
    strong: BTreeSet<(Timestamp, IntentId)>,
    faded: BTreeSet<(Timestamp, IntentId)>,
}

impl Claims {
    pub fn get(&self, intent: IntentId) -> Option<&Claim> {
        self.by_intent.get(&intent)
    }

    pub fn all(&self) -> impl Iterator<Item = (IntentId, &Claim)> {
        self.by_intent.iter().map(|(intent, claim)| (*intent, claim))
    }

    pub fn holders_in(&self, region: &RepoPath) -> usize {
        self.holders.get(region).copied().unwrap_or(0)
    }

    pub fn lay(
        &mut self,
        agent: &AgentName,
        intent: &Intent,
        region: RepoPath,
        lease: &Lease,
        now: Timestamp,
    ) {
        let companions = lease.near.iter().map(|(path, share)| (path.clone(), Nearness::Cochange(*share)));
        let near: Vec<_> =
            companions.chain(lease.linked.iter().map(|path| (path.clone(), Nearness::Import))).collect();
        intent
            .footprint
            .iter()
            .enumerate()
            .for_each(|(at, area)| self.by_root.insert((), area.root(), (intent.id, at)));
        near.iter().for_each(|(path, share)| self.by_nearness.insert((), path, (intent.id, *share)));
        *self.holders.entry(region.clone()).or_default() += 1;
        self.strong.insert((now, intent.id));
        let claim = Claim {
            intent: intent.id,
            agent: agent.clone(),
            footprint: intent.footprint.clone(),
            region,
            near,
            heard_at: now,
        };
        self.by_intent.insert(intent.id, claim);
    }

    pub fn lift(&mut self, intent: IntentId) -> Option<Claim> {
        let claim = self.by_intent.remove(&intent)?;
        claim
            .footprint
            .iter()
            .enumerate()
            .for_each(|(at, area)| self.by_root.remove((), area.root(), (intent, at)));
        claim.near.iter().for_each(|(path, share)| self.by_nearness.remove((), path, (intent, *share)));
        match self.holders.get_mut(&claim.region) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.holders.remove(&claim.region)),
        }
        self.strong.remove(&(claim.heard_at, intent));
        self.faded.remove(&(claim.heard_at, intent));
        Some(claim)
    }

    pub fn refresh(&mut self, intent: IntentId, now: Timestamp) {
        if let Some(claim) = self.by_intent.get_mut(&intent) {
            let before = (std::mem::replace(&mut claim.heard_at, now), intent);
            self.strong.remove(&before);
            self.faded.remove(&before);
            self.strong.insert((now, intent));
        }
    }

    /// Counts as faded the next claim last heard from by `time`, and returns it.
    pub fn fade_one(&mut self, time: Timestamp) -> Option<&Claim> {
        let entry = self.strong.first().copied().filter(|(heard_at, _)| *heard_at <= time)?;
        self.strong.remove(&entry);
        self.faded.insert(entry);
        self.get(entry.1)
    }

    pub fn silent_since(&self, time: Timestamp) -> impl Iterator<Item = &Claim> {
        let silent = [&self.faded, &self.strong]
            .into_iter()
            .flat_map(move |claims| claims.iter().take_while(move |(at, _)| *at <= time));
        silent.filter_map(|(_, intent)| self.get(*intent))
    }

    /// When the longest silent of the strong claims, and of all claims, was last heard from.
    pub fn oldest(&self) -> [Option<Timestamp>; 2] {
        let [strong, faded] = [&self.strong, &self.faded].map(|claims| claims.first().map(|(at, _)| *at));
        [strong, strong.into_iter().chain(faded).min()]
    }

    /// Each claimed area that overlaps `area`, with its claim and whether that still keeps others away.
    pub fn on<'a>(&'a self, area: &'a Area) -> impl Iterator<Item = (&'a Area, &'a Claim, bool)> {
        let claimed = self.by_root.around((), area.root()).map(|(_, (intent, at))| {
            let claim = &self.by_intent[&intent];
            (&claim.footprint[at], claim, self.is_strong(claim))
        });
        claimed.filter(|(claimed, ..)| claimed.overlaps(area))
    }

    pub fn is_strong(&self, claim: &Claim) -> bool {
        self.strong.contains(&(claim.heard_at, claim.intent))
    }

    /// Each claim that a file of `area` is near.
    pub fn near<'a>(&'a self, area: &'a Area) -> impl Iterator<Item = (&'a Claim, Nearness)> {
        let near = self.by_nearness.around((), area.root()).filter(|(path, _)| area.covers(path));
        near.map(|(_, (intent, nearness))| (&self.by_intent[&intent], nearness))
    }
}
