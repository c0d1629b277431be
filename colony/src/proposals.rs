//! The proposals that have no final verdict, and the rules for starting and ending one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use githost::{ObjectId, RefName, RepoPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Approval, Caller, Code, Colony, Dated, Escalation, Event, Landing, Outcome, Patch, Problem, Proposal,
    ProposalId, Purpose, Reason, Right, Stage, Submission, Verdict, text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Undecided {
    pub proposal: Arc<Proposal>,
    pub stage: Stage,
}

/// A person's decision on a proposal that waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Approve,
    Return,
    Reject,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Proposals {
    last: ProposalId,
    open: BTreeMap<ProposalId, Undecided>,
    by_head: BTreeMap<ObjectId, ProposalId>,
    by_workspace: BTreeMap<RefName, ProposalId>,
}

impl Colony {
    /// Oldest first.
    pub fn undecided(&self) -> impl Iterator<Item = &Undecided> {
        self.proposals.open.values()
    }

    pub fn proposal(&self, id: ProposalId) -> Option<&Undecided> {
        self.proposals.open.get(&id)
    }

    pub fn proposal_of(&self, head: ObjectId) -> Option<&Undecided> {
        self.proposal(*self.proposals.by_head.get(&head)?)
    }

    pub fn proposal_at(&self, workspace: &RefName) -> Option<&Undecided> {
        self.proposal(*self.proposals.by_workspace.get(workspace)?)
    }

    /// Opens a proposal, after ending what it supersedes: whatever waits on its workspace ref, and
    /// its agent's undecided ancestors.
    pub fn propose(&self, submission: Submission, now: Timestamp) -> (ProposalId, Vec<Event>) {
        let Submission { agent, workspace, title, why, model, not_verified, patch } = submission;
        let id = self.proposals.last.next();
        let ancestors = patch.commits.iter().filter_map(|commit| self.proposal_of(commit.1));
        let superseded: BTreeMap<_, _> = ancestors
            .filter(|earlier| earlier.proposal.agent == agent)
            .chain(self.proposal_at(&workspace))
            .map(|earlier| (earlier.proposal.id, &earlier.proposal))
            .collect();
        let reason = || Reason::new(Code::Superseded, format!("{id} has taken its place"));
        let mut events: Vec<_> =
            superseded.values().map(|earlier| earlier.end(Verdict::Returned(reason()))).collect();

        let intent = Purpose { id: self.last_intent.next(), title, why };
        let proposal = Proposal { id, at: now, agent, workspace, intent, model, not_verified, patch };
        events.push(Event::Proposed(Arc::new(proposal)));
        (id, events)
    }

    /// Ends the proposal that waits on `workspace`, if any, since that ref is `becoming` something else.
    pub fn vacate(&self, workspace: &RefName, becoming: Option<ObjectId>) -> Option<Event> {
        let reason = match becoming {
            None => Reason::new(Code::Withdrawn, format!("{workspace} was deleted")),
            Some(_) => Reason::new(Code::Superseded, format!("a draft has taken its place at {workspace}")),
        };
        Some(self.proposal_at(workspace)?.proposal.end(Verdict::Returned(reason)))
    }

    pub fn judge(
        &self,
        caller: &Caller,
        open: &Undecided,
        judgement: Judgement,
        why: &str,
    ) -> Result<Event, Problem> {
        caller.require(Right::Decide)?;
        let (proposal, name, why) = (&open.proposal, caller.name.clone(), text::line(why));
        if judgement == Judgement::Approve {
            return self.approve(open, name, why);
        }
        if why.is_empty() {
            return Err(Problem::validation("the agent needs to know why").then("give a reason"));
        }
        let reason = Reason::new(Code::Review, format!("{name}: {why}"));
        Ok(proposal.end(if judgement == Judgement::Return {
            Verdict::Returned(reason)
        } else {
            Verdict::Rejected(reason)
        }))
    }

    fn approve(&self, open: &Undecided, name: crate::AgentName, why: String) -> Result<Event, Problem> {
        let Undecided { proposal, stage } = open;
        let Stage::Waiting(escalation) = stage else {
            return Err(Problem::conflict(format!("{} does not wait for a person", proposal.id)));
        };
        if name == proposal.agent && !self.policy.allows_self_approval() {
            let message = format!("under the {} preset nobody approves their own change", self.policy.preset);
            return Err(Problem::forbidden(message).then("ask another reviewer"));
        }
        let mut cleared: BTreeSet<RepoPath> =
            proposal.patch.writes.iter().map(|write| write.path.clone()).collect();
        cleared.retain(|path| self.policy.review.protected_paths.matches(path.as_bytes()));
        if let Escalation::Protected(paths) = escalation {
            cleared.extend(paths.iter().cloned());
        }
        let approval = Approval::Person { name, why, cleared: cleared.into_iter().collect() };
        Ok(Event::Approved { proposal: proposal.id, approval })
    }
}

impl Undecided {
    /// How it stands for now.
    pub fn outcome(&self) -> Outcome {
        self.proposal.outcome(match &self.stage {
            Stage::Waiting(escalation) => Verdict::Waiting(Reason::new(Code::Review, escalation.to_string())),
            Stage::InReview | Stage::Approved(_) => Verdict::Pending,
        })
    }
}

impl Proposal {
    /// Ends this proposal without a commit.
    pub fn end(&self, verdict: Verdict) -> Event {
        Event::Decided { outcome: Arc::new(self.outcome(verdict)), head: self.patch.head, landing: None }
    }

    pub fn land(&self, commit: Dated, position: u64, paths: Vec<RepoPath>) -> Event {
        let landing = Some(Landing { commit, position, paths, edits: self.patch.edits.clone() });
        Event::Decided {
            outcome: Arc::new(self.outcome(Verdict::Landed(commit.1))),
            head: self.patch.head,
            landing,
        }
    }

    fn outcome(&self, verdict: Verdict) -> Outcome {
        Outcome {
            proposal: self.id,
            agent: self.agent.clone(),
            model: self.model.clone(),
            intent: self.intent.id,
            title: self.intent.title.clone(),
            base: self.patch.base,
            verdict,
        }
    }
}

impl Proposals {
    pub fn insert(&mut self, proposal: Arc<Proposal>) {
        self.last = proposal.id;
        self.by_head.insert(proposal.patch.head.1, proposal.id);
        self.by_workspace.insert(proposal.workspace.clone(), proposal.id);
        self.open.insert(proposal.id, Undecided { proposal, stage: Stage::InReview });
    }

    pub fn remove(&mut self, id: ProposalId) {
        if let Some(Undecided { proposal, .. }) = self.open.remove(&id) {
            self.by_head.remove(&proposal.patch.head.1);
            self.by_workspace.remove(&proposal.workspace);
        }
    }

    pub fn set_stage(&mut self, id: ProposalId, stage: Stage) {
        if let Some(open) = self.open.get_mut(&id) {
            open.stage = stage;
        }
    }

    /// An approval binds to the patch. It survives only a rebase that writes nothing new.
    pub fn rebase(&mut self, id: ProposalId, patch: &Patch) {
        let Some(open) = self.open.get_mut(&id) else { return };
        let approved = &open.proposal.patch.writes;
        if patch
            .writes
            .iter()
            .any(|write| approved.binary_search_by(|known| known.path.cmp(&write.path)).is_err())
        {
            open.stage = Stage::InReview;
        }
        Arc::make_mut(&mut open.proposal).patch = patch.clone();
    }
}
