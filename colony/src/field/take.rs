//! Choosing an intent for an agent, and keeping its lease alive.

use config::limits;
use githost::RepoPath;
use jiff::{SignedDuration, Timestamp};

use super::claims::{Claim, Nearness};
use super::marks::{self, fade};
use super::{Obstacle, region_of};
use crate::{AgentName, Colony, Event, Intent, IntentId, Lease, Parting, Past, Problem, Progress};

/// How many unblocked intents a take weighs.
const CANDIDATES: usize = 8;
/// How many marks or claims in one area are weighed.
const MARKS_WEIGHED: usize = 32;
/// The pull at which an agent new to a region is half inclined to go there.
const THRESHOLD: f64 = 6.0;
/// What each landing there leaves of an agent's threshold, down to the floor.
const LEARNING: f64 = 0.7;
const THRESHOLD_FLOOR: f64 = 1.0;
/// How often a region that admits nobody is looked at again, as its returns fade.
const REGION_RECHECK: SignedDuration = SignedDuration::from_secs(5);

impl Colony {
    /// How many takes might now get work.
    pub fn ready_intents(&self) -> usize {
        self.field.offers.ready_count()
    }

    /// How many open intents there are that depend on no unfinished one.
    pub fn offered_intents(&self) -> usize {
        self.field.offers.count()
    }

    /// The intent that `agent` should take. `None` only if every open one is contended.
    ///
    /// The strongest pull wins. Among pulls within one step of priority, the agent's thresholds weight a draw.
    pub fn choose(&mut self, agent: &AgentName, now: Timestamp) -> Option<IntentId> {
        let candidates = self.candidates(now);
        let member = self.member(agent);
        let given_back =
            member.and_then(|member| member.former).filter(|(_, parting)| *parting == Parting::Released);
        let is_wanted =
            |id: &&IntentId| candidates.len() == 1 || given_back.is_none_or(|(former, _)| former != **id);
        let intents = candidates.iter().filter(is_wanted).map(|id| &self.intents.live[id].intent);
        let pulls: Vec<_> =
            intents.map(|intent| (intent, self.need(intent, now) - self.repulsion(intent, now))).collect();
        let strongest = pulls.iter().map(|(_, pull)| *pull).reduce(f64::max)?;

        let response = |(intent, pull): &(&std::sync::Arc<Intent>, f64)| {
            let landings = member.map_or(0, |member| member.landings_in(&region_of(&self.policy, intent)));
            let threshold = (THRESHOLD * LEARNING.powf(landings.into())).max(THRESHOLD_FLOOR);
            let stimulus = pull.max(0.1).powi(2);
            (intent.id, stimulus / (stimulus + threshold.powi(2)))
        };
        let weights: Vec<_> =
            pulls.iter().filter(|(_, pull)| *pull > strongest - 1.0).map(response).collect();
        let mut random = fastrand::Rng::with_seed(self.field.draws);
        let mut draw = random.f64() * weights.iter().map(|(_, weight)| weight).sum::<f64>();
        self.field.draws = random.get_seed();
        let is_drawn = |(_, weight): &&(IntentId, f64)| {
            draw -= weight;
            draw <= 0.0
        };
        weights.iter().find(is_drawn).or(weights.last()).map(|(id, _)| *id)
    }

    /// Says why `agent` cannot take the intent `id` now, if it cannot.
    pub fn check_take(
        &self,
        agent: &AgentName,
        id: IntentId,
        past: &Past,
        now: Timestamp,
    ) -> Result<(), Problem> {
        let live = self.live_intent(id, past)?;
        self.require_free(live, agent)?;
        let why = match (&live.progress, self.obstacle(&live.intent, now)) {
            (Progress::Proposed(proposal), _) => format!("already has your proposal {proposal}"),
            (_, Some(Obstacle::Claim(area)))
                if !live.intent.footprint.iter().any(|own| own.overlaps(&area)) =>
            {
                format!("is tied by an import to another agent's work on {area}")
            }
            (_, Some(Obstacle::Claim(area))) => format!("overlaps {area}, which another agent holds"),
            (_, Some(Obstacle::Hold(split))) => format!("waits for {split} to split its file"),
            (_, Some(Obstacle::Region(region))) => {
                format!("lies in {region}, which is too contended to admit another agent")
            }
            (_, None) => return Ok(()),
        };
        Err(Problem::conflict(format!("{id} {why}")).then("call take with wait, or without intentId"))
    }

    /// Leases an intent that was chosen or checked. `near` and `linked` are as in [`Lease`].
    pub fn take(
        &self,
        agent: &AgentName,
        intent: IntentId,
        near: Vec<(RepoPath, u8)>,
        linked: Vec<RepoPath>,
        now: Timestamp,
    ) -> Result<Event, Problem> {
        Ok(Event::Took {
            agent: agent.clone(),
            lease: Lease { intent, serial: self.leases + 1, since: now, near, linked },
            base: self.tip()?,
        })
    }

    /// Who holds a claim on `file`, each with the intent.
    pub fn holders_of(&self, file: &RepoPath) -> Vec<(AgentName, IntentId)> {
        let area = file.clone().into();
        let holders = self.field.claims.on(&area).map(|(_, claim, _)| &claim.agent);
        holders.filter_map(|agent| Some((agent.clone(), self.lease_of(agent)?.intent))).collect()
    }

    /// Keeps an agent's claim fresh.
    pub fn hear_from(&mut self, agent: &AgentName, now: Timestamp) {
        if let Some(intent) = self.lease_of(agent).map(|lease| lease.intent) {
            self.field.claims.refresh(intent, now);
        }
    }

    /// Heartbeats are not journalled, so after a replay every lease counts as just heard from.
    pub fn restart_lease_clocks(&mut self, now: Timestamp) {
        let held: Vec<_> = self.field.claims.all().map(|(intent, _)| intent).collect();
        held.into_iter().for_each(|intent| self.field.claims.refresh(intent, now));
    }

    /// Lets claims fade, and returns the ends of the leases whose agents have been silent too long.
    pub fn pass_time(&mut self, now: Timestamp) -> Vec<Event> {
        let [fades_after, ends_after] = self.claim_lifetimes();
        while let Some(claim) = self.field.claims.fade_one(now - fades_after) {
            claim
                .footprint
                .clone()
                .into_iter()
                .for_each(|area| self.field.offers.wake(&Obstacle::Claim(area)));
        }
        let has_reopened = |region: &&RepoPath| self.admits(region, now);
        for region in self.closed_regions().filter(has_reopened).cloned().collect::<Vec<_>>() {
            self.field.offers.wake(&Obstacle::Region(region));
        }
        let silent = self.field.claims.silent_since(now - ends_after);
        silent.map(|claim| Event::Released { agent: claim.agent.clone(), parting: Parting::Silent }).collect()
    }

    /// When [`Self::pass_time`] will next have something to do. A colony with no leases never does.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let claims = self.field.claims.oldest().into_iter().zip(self.claim_lifetimes());
        let deadlines = claims.filter_map(|(heard_at, lifetime)| Some(heard_at? + lifetime));
        deadlines.chain(self.closed_regions().next().map(|_| now + REGION_RECHECK)).min()
    }

    /// An intent's priority, and one more for each step of its age, up to the cap.
    pub(super) fn need(&self, intent: &Intent, now: Timestamp) -> f64 {
        let policy = &self.policy.field;
        let steps = now.duration_since(intent.declared_at).as_secs_f64() / f64::from(policy.age_step_seconds);
        f64::from(intent.priority) + steps.clamp(0.0, policy.age_cap)
    }

    pub(super) fn strength(&self, claim: &Claim, now: Timestamp) -> f64 {
        fade(
            now.duration_since(claim.heard_at),
            SignedDuration::from_secs(self.policy.field.claim_half_life_seconds.into()),
        )
    }

    /// The neediest unblocked intents. Parks the blocked ones that it meets on the way.
    fn candidates(&mut self, now: Timestamp) -> Vec<IntentId> {
        let mut found = Vec::with_capacity(CANDIDATES);
        // Parking one may wake another, ahead of where the search has got to.
        while found.is_empty() && self.field.offers.ready_count() > 0 {
            let mut fronts = self.field.offers.fronts();
            while found.len() < CANDIDATES {
                let need = |at: &usize| self.need(&self.intents.live[&fronts[*at].1].intent, now);
                let Some(at) = (0..fronts.len()).max_by(|left, right| need(left).total_cmp(&need(right)))
                else {
                    break;
                };
                let rank = fronts.swap_remove(at);
                match self.obstacle(&self.intents.live[&rank.1].intent, now) {
                    Some(obstacle) => self.field.offers.park(rank, obstacle),
                    None => found.push(rank.1),
                }
                fronts.extend(self.field.offers.behind(rank));
            }
        }
        found
    }

    fn obstacle(&self, intent: &Intent, now: Timestamp) -> Option<Obstacle> {
        let overlaps = |hold: &&IntentId| {
            let held = &self.intents.live[hold].intent.footprint;
            !self.field.holds.contains(&intent.id)
                && held.iter().any(|held| intent.footprint.iter().any(|area| area.overlaps(held)))
        };
        if let Some(hold) = self.field.holds.iter().find(overlaps) {
            return Some(Obstacle::Hold(*hold));
        }
        if let Some((area, ..)) = self
            .claims_against(intent)
            .find(|(.., is_strong)| *is_strong)
            .filter(|_| self.policy.field.claims)
        {
            return Some(Obstacle::Claim(area.clone()));
        }
        if let Some(area) = self.import_claim_against(intent) {
            return Some(Obstacle::Claim(area.clone()));
        }
        // Work on files that nobody contends for is admitted even to a crowded region.
        let has_failed = || {
            intent
                .footprint
                .iter()
                .flat_map(|area| self.field.failures.within(area))
                .any(|(_, mark)| mark.at(marks::FAILURE, now) > marks::FAINT)
        };
        let region = region_of(&self.policy, intent);
        (!self.admits(&region, now) && has_failed()).then_some(Obstacle::Region(region))
    }

    /// Two intents whose files import one another are kept apart once a change for either has come back. Until then that would only cost time.
    fn import_claim_against<'a>(&'a self, intent: &'a Intent) -> Option<&'a crate::Area> {
        let (claims, has_returned) =
            (&self.field.claims, |id| self.intent(id).is_some_and(|live| live.returns > 0));
        let mut near = intent
            .footprint
            .iter()
            .filter(|_| self.policy.field.import_claims)
            .flat_map(|area| claims.near(area));
        let excludes = |(claim, nearness): &(&Claim, Nearness)| {
            *nearness == Nearness::Import
                && claims.is_strong(claim)
                && !intent.places.contains(&claim.intent)
                && (has_returned(intent.id) || has_returned(claim.intent))
        };
        near.find(excludes)?.0.footprint.first()
    }

    /// The strongest single claim counts, not their sum, so a wide footprint is not pushed away for its width.
    fn repulsion(&self, intent: &Intent, now: Timestamp) -> f64 {
        let (policy, field) = (&self.policy.field, &self.field);
        let strongest = |marks: &mut dyn Iterator<Item = f64>| marks.take(MARKS_WEIGHED).fold(0.0, f64::max);
        let areas = || intent.footprint.iter();
        let claimed =
            strongest(&mut self.claims_against(intent).map(|(_, claim, _)| self.strength(claim, now)));
        let weight = |nearness| match nearness {
            Nearness::Import => policy.import_weight,
            Nearness::Cochange(share) => policy.cochange_weight * f64::from(share) / 100.0,
        };
        let near = strongest(
            &mut areas()
                .flat_map(|area| field.claims.near(area))
                .map(|(claim, nearness)| weight(nearness) * self.strength(claim, now)),
        );
        let danger = strongest(
            &mut areas()
                .flat_map(|area| field.dangers.within(area))
                .map(|(_, mark)| mark.at(marks::DANGER, now)),
        );
        let claim_weight = if policy.claims { f64::from(limits::TOP_PRIORITY) } else { 0.0 };
        claim_weight * claimed + near + policy.danger_weight * danger
    }

    /// The claims on its files, other than those of the agents that race it.
    fn claims_against<'a>(
        &'a self,
        intent: &'a Intent,
    ) -> impl Iterator<Item = (&'a crate::Area, &'a Claim, bool)> {
        let claims = intent.footprint.iter().flat_map(|area| self.field.claims.on(area));
        claims.filter(|(_, claim, _)| !intent.places.contains(&claim.intent))
    }

    fn admits(&self, region: &RepoPath, now: Timestamp) -> bool {
        let holders = self.field.claims.holders_in(region);
        self.field.regions.get(region).is_none_or(|state| state.admits(&self.policy.field, holders, now))
    }

    fn closed_regions(&self) -> impl Iterator<Item = &RepoPath> {
        self.field
            .offers
            .obstacles()
            .map_while(|obstacle| if let Obstacle::Region(region) = obstacle { Some(region) } else { None })
    }

    /// After how long a silence a claim stops keeping others away, and its lease ends.
    fn claim_lifetimes(&self) -> [SignedDuration; 2] {
        let (policy, ends) = (&self.policy.field, f64::from(self.policy.agents.silence_seconds));
        let fades = f64::from(policy.claim_half_life_seconds) * -policy.inhibition.log2();
        [fades.min(ends), ends].map(SignedDuration::from_secs_f64)
    }
}
