//! The proposals that have no final verdict, and the rules for starting and ending one.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use config::limits;
use githost::tree::Change;
use githost::{ObjectId, RefName, RepoPath};
use jiff::Timestamp;
use notes::{Known, Read};

use serde::{Deserialize, Serialize};

use crate::area::PathIndex;
use crate::{
    AgentName, Area, Code, Colony, Dated, Escalation, Event, Growth, IntentId, Landing, Outcome, Past, Patch,
    Problem, ProblemKind, Progress, Proposal, ProposalId, Purpose, Reason, Run, Stage, Submission, Verdict,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Undecided {
    pub proposal: Arc<Proposal>,
    pub stage: Stage,
    /// The last run of the tests on it, for the person who decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<Arc<Run>>,
    /// What people have accepted of this patch so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Arc<Escalation>>,
    /// The reflex's detectors that have fired on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hits: Vec<String>,
    /// Whether it is shown together with others that wait for the same cause.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_batched: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Proposals {
    last: ProposalId,
    open: BTreeMap<ProposalId, Undecided>,
    #[serde(skip)]
    by_head: BTreeMap<ObjectId, ProposalId>,
    #[serde(skip)]
    by_workspace: BTreeMap<RefName, ProposalId>,
    #[serde(skip)]
    by_write: PathIndex<(), ProposalId>,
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

    /// Each file within `area` that an undecided proposal writes, with that proposal.
    pub fn proposals_within<'a>(
        &'a self,
        area: &'a Area,
    ) -> impl Iterator<Item = (&'a RepoPath, &'a Undecided)> {
        let writes = self.proposals.by_write.around((), area.root()).filter(|(path, _)| area.covers(path));
        writes.filter_map(|(path, id)| Some((path, self.proposal(id)?)))
    }

    pub fn next_proposal_id(&self) -> ProposalId {
        ProposalId(self.proposals.last.0 + 1)
    }

    /// The intent that a `propose` call serves if it names none: the one held, lost or returned since the last take.
    pub fn current_intent(&self, agent: &AgentName) -> Option<IntentId> {
        let member = self.member(agent)?;
        let lost = member.former.filter(|(_, parting)| parting.is_imposed());
        member.lease.as_ref().map(|lease| lease.intent).or(lost.map(|(intent, _)| intent)).or(member.retrying)
    }

    /// The intent that `submission` serves: the one that it names, or that its agent took and its topic
    /// names, or that the change which it builds on serves. It cannot carry the commits of another.
    pub fn intent_of(
        &self,
        Submission { agent, workspace, intent, patch, .. }: &Submission,
    ) -> Result<Option<IntentId>, Problem> {
        let member = self.member(agent);
        let topic = workspace.as_str().rsplit('/').next().and_then(|topic| topic.parse().ok());
        let taken =
            topic.filter(|topic| member.is_some_and(|member| member.taken.iter().any(|(id, _)| id == topic)));
        let mut served = intent.or(taken);
        for commit in patch.commits.iter().map(|commit| commit.1) {
            let undecided =
                self.proposal_of(commit).map(|open| &open.proposal).filter(|earlier| earlier.agent == *agent);
            let undecided =
                undecided.map(|earlier| earlier.intent.id).filter(|id| self.intent(*id).is_some());
            let withdrawn = || member?.withdrawn.iter().rfind(|(head, _)| *head == commit).map(|(_, id)| *id);
            if let Some(other) =
                undecided.or_else(withdrawn).filter(|other| served.get_or_insert(*other) != other)
            {
                return Err(Problem::conflict(format!(
                    "this builds on {commit:.12}, which is for {other} and has not landed"
                ))
                .then("start each intent from trunk: git rebase --onto origin/HEAD that commit"));
            }
        }
        Ok(served)
    }

    /// Says why `agent` may not propose for `intent` now, if it may not.
    pub fn check_proposal(
        &self,
        agent: &AgentName,
        intent: Option<IntentId>,
        past: &Past,
    ) -> Result<(), Problem> {
        let prefix = agent.workspace_prefix();
        let from_own =
            self.proposals.by_workspace.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        if from_own
            .take_while(|(name, _)| name.as_str().starts_with(&prefix))
            .nth(limits::UNDECIDED_PER_AGENT)
            .is_some()
        {
            let message = format!("{agent} has over {} undecided proposals", limits::UNDECIDED_PER_AGENT);
            return Err(Problem::new(ProblemKind::Unavailable, message)
                .then("wait for their verdicts, or withdraw some"));
        }
        let Some(id) = intent else { return Ok(()) };
        let live = self
            .live_intent(id, past)
            .map_err(|problem| problem.then("call take for other work, or release to drop this"))?;
        if self.member(agent).is_some_and(|member| {
            member.taken.iter().any(|(taken, seen)| *taken == id && *seen != live.revision)
        }) {
            return Err(Problem::conflict(format!("{id} was amended after you took it"))
                .then("call take to see it as it is now"));
        }
        self.require_free(live, agent)
    }

    /// Opens a checked proposal, which takes its agent's read set along. First ends what it supersedes:
    /// whatever waits on its workspace ref or for its intent, and its agent's undecided ancestors.
    pub fn propose(&self, submission: Submission, now: Timestamp) -> (ProposalId, Vec<Event>) {
        let Submission {
            agent,
            workspace,
            intent,
            title,
            why,
            model,
            usage,
            keeps_lease,
            not_verified,
            lesson,
            call,
            is_appeal,
            recipe,
            reproduces,
            reverts,
            joins,
            mut patch,
        } = submission;
        let (id, live, member) =
            (self.next_proposal_id(), intent.and_then(|id| self.intent(id)), self.member(&agent));
        let ancestors = patch.commits.iter().filter_map(|commit| self.proposal_of(commit.1));
        let for_intent =
            live.and_then(
                |live| if let Progress::Proposed(id) = live.progress { self.proposal(id) } else { None },
            );
        let superseded: BTreeMap<_, _> = ancestors
            .filter(|earlier| earlier.proposal.agent == agent)
            .chain(self.proposal_at(&workspace))
            .chain(for_intent)
            .map(|earlier| (earlier.proposal.id, &earlier.proposal))
            .collect();
        let reason = || Reason::new(Code::Superseded, format!("{id} has taken its place"));
        let mut events: Vec<_> =
            superseded.values().map(|earlier| earlier.end(Verdict::Returned(reason()))).collect();

        let observed = member.iter().flat_map(|member| &member.reads);
        patch.reads.extend(observed.map(|(path, seen)| Read {
            path: path.clone(),
            blob: seen.id,
            known: Known::Observed,
        }));
        // What a revision's agent read for the earlier version it still relies on, unless it has read it again.
        let known: std::collections::BTreeSet<_> = patch.reads.iter().map(|read| read.path.clone()).collect();
        let earlier = superseded
            .values()
            .filter(|earlier| earlier.agent == agent)
            .flat_map(|earlier| &earlier.patch.reads);
        patch.reads.extend(
            earlier.filter(|read| read.known == Known::Observed && !known.contains(&read.path)).cloned(),
        );
        let observed =
            member.and_then(|member| member.observed.as_ref()).filter(|it| Some(it.intent) == intent);
        let (model, usage) = match observed {
            Some(observed) => (Some(observed.model.clone()), Some(observed.usage())),
            None => (model.or_else(|| member?.model.clone()), usage),
        };
        let intent = match live.map(|live| &live.intent) {
            Some(intent) => Purpose {
                id: intent.id,
                title: intent.title.clone(),
                why: intent.why.clone(),
                priority: intent.priority,
            },
            None if joins.is_some() => {
                Purpose { id: IntentId::Of(id), title, why, priority: limits::TOP_PRIORITY }
            }
            None => Purpose { id: IntentId::Of(id), title, why, priority: limits::DEFAULT_PRIORITY },
        };
        let proposal = Proposal {
            id,
            at: now,
            agent,
            workspace,
            intent,
            model,
            is_observed: observed.is_some(),
            usage: usage.map(Box::new),
            keeps_lease,
            resolutions: Vec::new(),
            resolver: None,
            contest: None,
            not_verified,
            lesson,
            call,
            is_appeal,
            recipe,
            reproduces,
            reverts,
            joins,
            patch,
        };
        events.push(Event::Proposed(Arc::new(proposal)));
        (id, events)
    }

    /// Ends the proposal that waits on `workspace`, if any, since that ref is `becoming` something else.
    pub fn vacate(&self, workspace: &RefName, becoming: Option<ObjectId>) -> Option<Event> {
        let reason = match becoming {
            None => Reason::new(Code::Withdrawn, format!("{workspace} was deleted")),
            Some(head) => {
                Reason::new(Code::Superseded, format!("{head:.12} has taken its place at {workspace}"))
            }
        };
        Some(self.proposal_at(workspace)?.proposal.end(Verdict::Returned(reason)))
    }
}

impl Undecided {
    pub fn new(proposal: Arc<Proposal>, stage: Stage) -> Self {
        Self { proposal, stage, tested: None, accepted: None, hits: Vec::new(), is_batched: false }
    }

    pub fn escalation(&self) -> Option<&Escalation> {
        if let Stage::Waiting(escalation) = &self.stage { Some(escalation) } else { None }
    }

    /// How it stands for now.
    pub fn outcome(&self) -> Outcome {
        self.proposal.outcome(match &self.stage {
            Stage::Waiting(escalation) => Verdict::Waiting(Reason::new(Code::Review, escalation.to_string())),
            Stage::InReview | Stage::Entered | Stage::Approved(_) => Verdict::Pending,
        })
    }
}

impl Proposal {
    /// Ends this proposal without a commit.
    pub fn end(&self, verdict: Verdict) -> Event {
        Event::Decided { outcome: Arc::new(self.outcome(verdict)), head: self.patch.head, landing: None }
    }

    pub fn land(&self, commit: Dated, position: u64, writes: &[Change], grown: Vec<Growth>) -> Event {
        let landing = Some(Landing {
            commit,
            position,
            paths: writes.iter().map(|write| write.path.clone()).collect(),
            replaced: writes.iter().map(|write| write.before.map(|entry| entry.id)).collect(),
            edits: self.patch.edits.clone(),
            grown,
            reverts: self.reverts,
            joins: self.joins.as_ref().map(|join| (join.inbound.commit, join.inbound.returned)),
        });
        Event::Decided {
            outcome: Arc::new(self.outcome(Verdict::Landed(commit.1))),
            head: self.patch.head,
            landing,
        }
    }

    pub fn outcome(&self, verdict: Verdict) -> Outcome {
        Outcome {
            proposal: self.id,
            agent: self.agent.clone(),
            model: self.model.clone(),
            intent: self.intent.id,
            title: self.intent.title.clone(),
            why: self.intent.why[..self.intent.why.floor_char_boundary(limits::REMEMBERED_WHY_BYTES)]
                .to_owned(),
            base: self.patch.base,
            verdict,
        }
    }
}

impl Proposals {
    /// A copy without what [`Self::reindexed`] derives.
    pub fn durable(&self) -> Self {
        Self { last: self.last, open: self.open.clone(), ..Self::default() }
    }

    pub fn reindexed(&self) -> Self {
        let mut proposals = Self { last: self.last, ..Self::default() };
        self.open.values().for_each(|open| proposals.insert(open.clone()));
        proposals
    }

    pub fn insert(&mut self, open: Undecided) {
        let Proposal { id, workspace, patch, .. } = &*open.proposal;
        self.last = self.last.max(*id);
        self.by_head.insert(patch.head.1, *id);
        self.by_workspace.insert(workspace.clone(), *id);
        patch.writes.iter().for_each(|write| self.by_write.insert((), &write.path, *id));
        self.open.insert(*id, open);
    }

    pub fn remove(&mut self, id: ProposalId) -> Option<Undecided> {
        let open = self.open.remove(&id)?;
        self.by_head.remove(&open.proposal.patch.head.1);
        self.by_workspace.remove(&open.proposal.workspace);
        open.proposal.patch.writes.iter().for_each(|write| self.by_write.remove((), &write.path, id));
        Some(open)
    }

    pub fn get_mut(&mut self, id: ProposalId) -> Option<&mut Undecided> {
        self.open.get_mut(&id)
    }

    /// Gives `id` to no proposal.
    pub fn skip(&mut self, id: ProposalId) {
        self.last = self.last.max(id);
    }

    /// Changes a proposal in a way that leaves its patch as it is, and has it reviewed afresh.
    pub fn revise(&mut self, id: ProposalId, change: impl FnOnce(&mut Proposal)) {
        if let Some(open) = self.open.get_mut(&id) {
            change(Arc::make_mut(&mut open.proposal));
            (open.stage, open.accepted, open.tested) = (Stage::InReview, None, None);
        }
    }

    /// An approval binds to the patch. It survives only a rebase that leaves out whole files.
    pub fn rebase(&mut self, id: ProposalId, patch: &Patch) {
        let Some(mut open) = self.remove(id) else { return };
        if patch.writes.iter().any(|write| open.proposal.patch.write_of(&write.path) != Some(write)) {
            (open.stage, open.accepted) = (Stage::InReview, None);
            Arc::make_mut(&mut open.proposal).resolutions.clear();
        }
        Arc::make_mut(&mut open.proposal).patch = patch.clone();
        self.insert(open);
    }
}
