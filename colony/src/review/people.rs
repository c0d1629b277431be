//! What reaches a person, and what they decide: escalations, audits and canaries.

use std::sync::Arc;

use githost::{ObjectId, RepoPath};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Approval, ConcernKind, Escalation, Layer, ReviewEvent};
use crate::{
    AgentName, Caller, Code, Colony, Event, Outcome, Problem, Proposal, Reason, Right, Role, Stage,
    Undecided, Verdict, text,
};

/// A person's decision on a proposal that waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Approve,
    Return,
    Reject,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    pub path: RepoPath,
    /// In the proposed version, from 1.
    pub line: u32,
    pub text: String,
}

/// A landing without a person, for one to look at afterwards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub outcome: Arc<Outcome>,
    pub commit: ObjectId,
    pub layer: Layer,
    pub paths: Vec<RepoPath>,
    pub at: Timestamp,
}

/// A bad change that looks like one that waits. It is never among the proposals, so nothing can land it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Canary {
    pub guise: Undecided,
    pub diff: String,
    /// What is wrong with it.
    pub flaw: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub right: u32,
    pub wrong: u32,
}

impl Score {
    /// Wilson's 95% interval for the share that is wrong.
    pub fn interval(self) -> [f64; 2] {
        const Z: f64 = 1.96;
        let (right, wrong) = (f64::from(self.right), f64::from(self.wrong));
        let spread = Z * (right * wrong / (right + wrong).max(1.0) + Z * Z / 4.0).sqrt();
        [-spread, spread].map(|side| ((wrong + Z * Z / 2.0 + side) / (right + wrong + Z * Z)).clamp(0.0, 1.0))
    }

    pub(super) fn count(&mut self, is_right: bool) {
        *if is_right { &mut self.right } else { &mut self.wrong } += 1;
    }
}

/// Whether `id` falls within a `share` of all ids.
pub fn is_drawn(id: ObjectId, share: f64) -> bool {
    f64::from(u16::from_le_bytes([id.as_bytes()[0], id.as_bytes()[1]])) < share * 65_536.0
}

impl Colony {
    /// Sends it to a person, or back if its risk is low and people have had their fill.
    pub fn refer(&self, proposal: &Proposal, escalation: Escalation, now: Timestamp) -> Event {
        let policy = &self.policy.review;
        if escalation.risk().is_some_and(|risk| risk < policy.budget_risk_floor)
            && self.oversight.alerts.count(now) >= policy.alerts_per_hour as usize
        {
            let detail = "People have been asked as often this hour as the policy allows. Make it smaller or clearer, or propose it again later.";
            return proposal.end(Verdict::Returned(
                Reason::new(Code::Review, escalation.to_string()).with_detail(detail),
            ));
        }
        Event::Escalated { proposal: proposal.id, escalation: escalation.into() }
    }

    pub fn judge(
        &self,
        caller: &Caller,
        open: &Undecided,
        judgement: Judgement,
        why: &str,
        comments: &[Comment],
    ) -> Result<Event, Problem> {
        caller.require(Right::Decide)?;
        let (proposal, why) = (&open.proposal, text::line(why));
        if let Some(stray) = comments.iter().find(|comment| proposal.patch.write_of(&comment.path).is_none())
        {
            return Err(Problem::validation(format!("{} does not write {}", proposal.id, stray.path)));
        }
        match judgement {
            Judgement::Approve if comments.is_empty() => return self.approve(caller, open, why),
            Judgement::Approve => {
                return Err(Problem::validation("comments go with a return or a rejection"));
            }
            _ if why.is_empty() => {
                return Err(Problem::validation("the agent needs to know why").then("give a reason"));
            }
            _ => {}
        }
        let comments: String = comments
            .iter()
            .map(|it| format!("{}:{}: {}\n", it.path, it.line, text::line(&it.text)))
            .collect();
        let reason = Reason::new(Code::Review, format!("{}: {why}", caller.name)).with_detail(comments);
        Ok(proposal.end(if judgement == Judgement::Return {
            Verdict::Returned(reason)
        } else {
            Verdict::Rejected(reason)
        }))
    }

    fn approve(
        &self,
        Caller { name, role }: &Caller,
        open: &Undecided,
        why: String,
    ) -> Result<Event, Problem> {
        let Undecided { proposal, stage, accepted, .. } = open;
        let Stage::Waiting(escalation) = stage else {
            return Err(Problem::conflict(format!("{} does not wait for a person", proposal.id)));
        };
        if *name == proposal.agent.root() && !self.policy.allows_self_approval() {
            let message = format!("under the {} preset nobody approves their own change", self.policy.preset);
            return Err(Problem::forbidden(message).then("ask another reviewer"));
        }
        let (unsettled, settled): (Vec<_>, Vec<_>) = escalation.concerns().iter().partition(|concern| {
            matches!(&concern.kind, ConcernKind::Owned(owners) if *role != Role::Owner && !owners.iter().any(|it| is_named(it, name)))
        });
        let is_owners = |concern: &&super::Concern| matches!(concern.kind, ConcernKind::Owned(_));
        if let Some(concern) = unsettled.first().filter(|_| !settled.iter().any(is_owners)) {
            return Err(
                Problem::forbidden(concern.text.clone()).then("ask one of them, or an owner of the colony")
            );
        }
        let earlier = accepted.iter().flat_map(|accepted| accepted.concerns());
        let accepted: Escalation = earlier.chain(settled).cloned().collect();
        let is_repair = self.testing.red.as_ref().is_some_and(|red| red.repair == proposal.intent.id);
        let passes_gate = is_repair || proposal.reverts.is_some() || accepted.has(&ConcernKind::Gate);
        let approval = Approval::Person { name: name.clone(), why, accepted: accepted.into(), passes_gate };
        Ok(Event::Approved { proposal: proposal.id, approval })
    }

    /// Anything but an approval says that it should not have landed.
    pub fn audit(
        &self,
        caller: &Caller,
        sample: &Sample,
        judgement: Judgement,
        why: &str,
    ) -> Result<Event, Problem> {
        caller.require(Right::Decide)?;
        if caller.name == sample.outcome.agent.root() && !self.policy.allows_self_approval() {
            return Err(Problem::forbidden("nobody audits their own change").then("ask another reviewer"));
        }
        let (proposal, is_sound) = (sample.outcome.proposal, judgement == Judgement::Approve);
        Ok(ReviewEvent::Audited { proposal, by: caller.name.clone(), is_sound, why: text::line(why) }.into())
    }
}

/// `@al`, `@team/al` and `al@example.com` all name `al`.
fn is_named(owner: &str, name: &AgentName) -> bool {
    let word = owner.trim_start_matches('@').split('@').next().and_then(|rest| rest.rsplit('/').next());
    word.is_some_and(|word| word.eq_ignore_ascii_case(name.as_str()))
}
