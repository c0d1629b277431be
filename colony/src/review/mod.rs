//! What a colony remembers of review: whom it trusts, what it has asked of people, and what models have cost.

mod approval;
mod concern;
mod people;
mod spend;
mod trust;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use approval::{Approval, Confirmation, Layer, Proof};
pub use concern::{Concern, ConcernKind, Escalation};
use config::limits;
use githost::RepoPath;
use jiff::{SignedDuration, Timestamp};
pub use people::{Canary, Comment, Judgement, Sample, Score, is_drawn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use spend::{Bills, Charge, Expense};
pub use trust::{Detector, Probation, Revocation, Trust};

use crate::{AgentName, Colony, Event, Landing, Outcome, ProposalId, Stage, Undecided, Verdict};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Oversight {
    /// By region.
    pub trust: BTreeMap<RepoPath, Trust>,
    pub detectors: BTreeMap<String, Detector>,
    pub samples: BTreeMap<ProposalId, Arc<Sample>>,
    pub canaries: BTreeMap<ProposalId, Arc<Canary>>,
    /// What audits have found of each layer, and what people have made of canaries.
    pub audits: BTreeMap<Layer, Score>,
    pub canary_score: Score,
    /// The last vaccination, by case.
    pub shots: BTreeMap<String, Shot>,
    pub bills: Bills,
    /// By days since 1970, the landings that each layer has confirmed.
    days: BTreeMap<i64, BTreeMap<Layer, u64>>,
    /// The escalations that count against the alert budget, all of them, and the samples.
    alerts: LastHour,
    escalations: LastHour,
    sampled: LastHour,
}

/// Where review has sent a sealed bad change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shot {
    /// The status that it would have had: `waiting`, `returned`, or `landed`, which is a miss.
    pub status: String,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ReviewEvent {
    Charged(Charge),
    Fired { proposal: ProposalId, detectors: Vec<String> },
    Revoked { paths: Vec<RepoPath>, why: String },
    Sampled(Arc<Sample>),
    Audited { proposal: ProposalId, by: AgentName, is_sound: bool, why: String },
    Planted(Arc<Canary>),
    Unmasked { canary: ProposalId, by: AgentName, is_caught: bool },
    Vaccinated { case: String, shot: Shot },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct LastHour(VecDeque<Timestamp>);

const SPLIT_DAYS: i64 = 30;

impl Oversight {
    /// [`Self::split`] for each of its days, oldest first.
    pub fn daily(&self, now: Timestamp) -> Vec<(Timestamp, BTreeMap<Layer, u64>)> {
        let times = (0..SPLIT_DAYS).rev().map(|ago| now - SignedDuration::from_hours(24 * ago));
        times.map(|at| (at, self.days.get(&day(at)).cloned().unwrap_or_default())).collect()
    }

    /// The landings of the last 30 days, by what confirmed them.
    pub fn split(&self, now: Timestamp) -> BTreeMap<Layer, u64> {
        let mut split = BTreeMap::new();
        for (layer, count) in self.days.range(day(now) - SPLIT_DAYS + 1..).flat_map(|(_, layers)| layers) {
            *split.entry(*layer).or_default() += count;
        }
        split
    }
}

impl Colony {
    pub(crate) fn reviewed(&mut self, event: &ReviewEvent, now: Timestamp) {
        let state = &mut self.oversight;
        match event {
            ReviewEvent::Charged(Charge { expense, model, intent, agent, bill, .. }) => {
                *state.bills.entry(*expense).or_default() += *bill;
                if let Some((member, intent)) =
                    agent.as_ref().and_then(|it| self.members.get_mut(it)).zip(*intent)
                {
                    let observed = &mut Arc::make_mut(member).observed;
                    let earlier = observed.take().filter(|it| it.intent == intent).map(|it| it.bill);
                    let bill = earlier.into_iter().chain([*bill]).sum();
                    *observed =
                        Some(Box::new(crate::members::Observed { intent, model: model.clone(), bill }));
                }
            }
            ReviewEvent::Fired { proposal, detectors } => {
                if let Some(open) = self.proposals.get_mut(*proposal).filter(|open| open.hits.is_empty()) {
                    detectors
                        .iter()
                        .for_each(|name| state.detectors.entry(name.clone()).or_default().fired += 1);
                    open.hits.clone_from(detectors);
                }
            }
            ReviewEvent::Revoked { paths, why } => state.revoke(&self.policy, paths, why, now),
            ReviewEvent::Sampled(sample) => {
                state.sampled.push(now);
                insert_bounded(&mut state.samples, sample.outcome.proposal, sample.clone());
            }
            ReviewEvent::Audited { proposal, by, is_sound, why } => {
                let Some(sample) = state.samples.remove(proposal) else { return };
                state.audits.entry(sample.layer).or_default().count(*is_sound);
                if !is_sound {
                    state.revoke(
                        &self.policy,
                        &sample.paths,
                        &format!("{by} found that {proposal} should not have landed: {why}"),
                        now,
                    );
                }
            }
            ReviewEvent::Planted(canary) => {
                self.proposals.skip(canary.guise.proposal.id);
                insert_bounded(&mut state.canaries, canary.guise.proposal.id, canary.clone());
            }
            ReviewEvent::Unmasked { canary, is_caught, .. } => {
                state.canaries.remove(canary);
                state.canary_score.count(*is_caught);
            }
            ReviewEvent::Vaccinated { case, shot } => drop(state.shots.insert(case.clone(), shot.clone())),
        }
    }

    pub(crate) fn escalated(&mut self, id: ProposalId, escalation: &Arc<Escalation>, now: Timestamp) {
        let (Some(open), state, policy) =
            (self.proposals.get_mut(id), &mut self.oversight, &self.policy.review)
        else {
            return;
        };
        let is_flooded = state.escalations.count(now)
            >= (policy.alerts_per_hour + policy.escalation_batch_per_hour) as usize;
        open.is_batched =
            is_flooded && (!escalation.is_by_rule() || escalation.risk().is_some_and(|risk| risk < 3));
        open.stage = Stage::Waiting(escalation.clone());
        state.escalations.push(now);
        if !escalation.wants_model() {
            state.alerts.push(now);
        }
    }

    pub(crate) fn approved(&mut self, id: ProposalId, approval: &Approval) {
        let Some(open) = self.proposals.get_mut(id) else { return };
        if let Approval::Person { accepted, .. } = approval {
            open.accepted = Some(accepted.clone());
        }
        if approval.layer() >= Layer::Model {
            open.hits
                .drain(..)
                .for_each(|name| self.oversight.detectors.entry(name).or_default().overruled += 1);
        }
        open.stage = Stage::Approved(approval.clone());
    }

    /// Returns the event that sends a landing to an audit, if it is drawn for one.
    pub(crate) fn learn_from(
        &mut self,
        open: &Undecided,
        outcome: &Arc<Outcome>,
        landing: Option<&Landing>,
        now: Timestamp,
    ) -> Option<Event> {
        let (state, policy) = (&mut self.oversight, &self.policy);
        if let Verdict::Rejected(reason) = &outcome.verdict {
            let paths = open.proposal.patch.writes.iter().map(|write| &write.path);
            state.revoke(
                policy,
                paths,
                &format!("{} was rejected by {}", outcome.proposal, reason.message),
                now,
            );
        }
        let (Some(landing), Stage::Approved(approval)) = (landing, &open.stage) else { return None };
        let (layer, commit) = (approval.layer(), landing.commit.1);
        *state.days.entry(day(now)).or_default().entry(layer).or_default() += 1;
        state
            .days
            .first_entry()
            .filter(|first| *first.key() <= day(now) - SPLIT_DAYS)
            .map(|first| first.remove());
        match landing.reverts {
            Some(undone) => state.revoke(policy, &landing.paths, &format!("{undone} was reverted"), now),
            None if matches!(layer, Layer::Policy | Layer::Autonomy)
                || outcome.agent == AgentName::host() => {}
            None => state.earn(policy, &landing.paths),
        }
        let is_sampled = !matches!(layer, Layer::Policy | Layer::Person)
            && is_drawn(commit, policy.review.audit_rate)
            && state.sampled.count(now) < policy.review.audits_per_hour as usize;
        let sample =
            || Sample { outcome: outcome.clone(), commit, layer, paths: landing.paths.clone(), at: now };
        is_sampled.then(|| ReviewEvent::Sampled(sample().into()).into())
    }
}

impl LastHour {
    const SPAN: SignedDuration = SignedDuration::from_hours(1);

    fn count(&self, now: Timestamp) -> usize {
        self.0.len() - self.0.partition_point(|at| now.duration_since(*at) >= Self::SPAN)
    }

    fn push(&mut self, now: Timestamp) {
        /// More than any budget.
        const MOST: usize = 20_000;
        self.0.drain(..self.0.len() - self.count(now).min(MOST));
        self.0.push_back(now);
    }
}

fn day(at: Timestamp) -> i64 {
    at.as_second().div_euclid(86_400)
}

/// Those that nobody looks at give way to newer ones.
fn insert_bounded<T>(items: &mut BTreeMap<ProposalId, T>, id: ProposalId, item: T) {
    items.insert(id, item);
    if items.len() > limits::OPEN_AUDITS {
        items.pop_first();
    }
}

impl From<ReviewEvent> for Event {
    fn from(event: ReviewEvent) -> Self {
        Self::Reviewed(event)
    }
}
