//! A colony's live state, and how each event changes it.

use std::collections::VecDeque;
use std::sync::Arc;

use config::{Policy, PolicyChange, limits};
use githost::{ObjectId, RefName};
use serde::{Deserialize, Serialize};

use crate::proposals::Proposals;
use crate::{Caller, Event, IntentId, Outcome, Problem, Right, Stage, Trunk, TrunkPoint, Verdict};

/// Holds only what is still open, so its size does not grow with history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Colony {
    pub trunk_ref: RefName,
    /// `None` until an owner seeds it.
    pub trunk: Option<Trunk>,
    pub policy: Arc<Policy>,
    /// While paused, proposals are taken and reviewed, and none lands.
    pub is_paused: bool,
    pub tally: Tally,
    /// Newest first.
    pub latest_landings: VecDeque<Arc<Outcome>>,
    pub(crate) proposals: Proposals,
    pub(crate) last_intent: IntentId,
}

/// How many proposals have ended in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub landed: u64,
    pub closed: u64,
    pub returned: u64,
    pub rejected: u64,
}

impl Default for Colony {
    fn default() -> Self {
        Self {
            trunk_ref: RefName::branch("main").expect("this is a valid name"),
            trunk: None,
            policy: Arc::default(),
            is_paused: false,
            tally: Tally::default(),
            latest_landings: VecDeque::new(),
            proposals: Proposals::default(),
            last_intent: IntentId::default(),
        }
    }
}

impl Colony {
    /// Names the trunk and sets the policy of a colony that has no history yet.
    pub fn found(&self, trunk: RefName, change: &PolicyChange) -> Result<Event, Problem> {
        if self.trunk.is_some() {
            return Err(Problem::conflict("this colony already has history").then("choose another name"));
        }
        Ok(Event::Founded { trunk, policy: Arc::new(self.policy.changed(change)?) })
    }

    pub fn seed(&self, caller: &Caller, tip: ObjectId, older: Vec<ObjectId>) -> Result<Event, Problem> {
        if caller.require(Right::Manage).is_err() {
            return Err(
                Problem::conflict("this colony has no commits yet").then("ask an owner to push the first")
            );
        }
        if self.trunk.is_some() {
            return Err(
                Problem::conflict("trunk has just been seeded by someone else").then("fetch, and push again")
            );
        }
        Ok(Event::Seeded { tip, older, by: caller.name.clone() })
    }

    pub fn change_policy(&self, caller: &Caller, change: &PolicyChange) -> Result<Option<Event>, Problem> {
        caller.require(Right::Manage)?;
        let policy = Arc::new(self.policy.changed(change)?);
        Ok((policy != self.policy).then(|| Event::PolicyChanged { policy, by: caller.name.clone() }))
    }

    pub fn set_paused(&self, caller: &Caller, is_paused: bool) -> Result<Option<Event>, Problem> {
        caller.require(Right::Manage)?;
        let by = caller.name.clone();
        Ok((is_paused != self.is_paused).then_some(if is_paused {
            Event::Paused { by }
        } else {
            Event::Resumed { by }
        }))
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Founded { trunk, policy } => {
                (self.trunk_ref, self.policy) = (trunk.clone(), policy.clone())
            }
            Event::Seeded { tip, older, .. } => self.trunk = Some(Trunk::seeded(*tip, older)),
            Event::PolicyChanged { policy, .. } => self.policy = policy.clone(),
            Event::Paused { .. } => self.is_paused = true,
            Event::Resumed { .. } => self.is_paused = false,
            Event::Proposed(proposal) => {
                self.last_intent = self.last_intent.max(proposal.intent.id);
                self.proposals.insert(proposal.clone());
            }
            Event::Rebased { proposal, patch } => self.proposals.rebase(*proposal, patch),
            Event::Escalated { proposal, escalation } => {
                self.proposals.set_stage(*proposal, Stage::Waiting(escalation.clone()));
            }
            Event::Approved { proposal, approval } => {
                self.proposals.set_stage(*proposal, Stage::Approved(approval.clone()));
            }
            Event::Decided { outcome, landing, .. } => {
                self.proposals.remove(outcome.proposal);
                self.tally.count(&outcome.verdict);
                if let (Some(landing), Some(trunk)) = (landing, &mut self.trunk) {
                    trunk.advance(TrunkPoint { commit: landing.commit.1, position: landing.position });
                    self.latest_landings.push_front(outcome.clone());
                    self.latest_landings.truncate(limits::LATEST_LANDINGS);
                }
            }
        }
    }
}

impl Tally {
    fn count(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Landed(_) => self.landed += 1,
            Verdict::Closed => self.closed += 1,
            Verdict::Returned(_) => self.returned += 1,
            Verdict::Rejected(_) => self.rejected += 1,
            Verdict::Waiting(_) | Verdict::Pending => {}
        }
    }
}
