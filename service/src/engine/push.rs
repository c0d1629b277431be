//! What a push does to a colony, once its refs have been routed and its heads admitted.

use colony::{Caller, Code, Event, Outcome, Problem, Verdict};
use githost::wire::RefUpdate;
use githost::{Additions, ObjectId, RefName};
use hooks::History;
use hooks::admit::Admission;

use super::Cycle;

/// A push, ready for the colony's loop.
pub struct Prepared {
    pub caller: Caller,
    pub actions: Vec<Result<Action, Problem>>,
    pub objects: Additions,
    pub is_atomic: bool,
}

/// What one updated ref asks for.
pub enum Action {
    Propose(Box<Admission>),
    /// Saves a draft on a workspace ref, or deletes the ref.
    SetWorkspace(RefName, Option<ObjectId>),
    SetRef(RefUpdate),
    Seed {
        tip: ObjectId,
        older: Vec<ObjectId>,
    },
}

#[derive(Debug)]
pub enum Applied {
    Proposed {
        outcome: Outcome,
        workspace: RefName,
        superseded: Vec<Outcome>,
        /// Whether the head was known, so that this only repeats its verdict.
        is_repeat: bool,
    },
    Workspace {
        name: RefName,
        is_draft: bool,
        ended: Option<Outcome>,
    },
    Set,
}

impl Action {
    /// It keeps the first-parent ancestors of `tip` at distances 1, 2, 4 and so on.
    pub fn seed(objects: &dyn githost::Objects, tip: ObjectId) -> githost::Result<Self> {
        let mut older = Vec::new();
        for (distance, commit) in (0_u64..).zip(githost::history::first_parents(objects, tip)) {
            older.extend(distance.is_power_of_two().then_some(commit?.id));
        }
        Ok(Self::Seed { tip, older })
    }
}

impl Cycle<'_> {
    /// Answers for each action in order. The objects are kept only if one of them needs them.
    pub fn push(&mut self, push: Prepared) -> Vec<Result<Applied, Problem>> {
        let Prepared { caller, mut actions, objects, is_atomic } = push;
        if is_atomic {
            let check = |action: Action| self.check(&caller, &action).map(|()| action);
            actions = actions.into_iter().map(|action| action.and_then(check)).collect();
            if actions.iter().any(Result::is_err) {
                let refuse = |_| Err(Problem::conflict("another ref of this atomic push was refused"));
                return actions.into_iter().map(|action| action.and_then(refuse)).collect();
            }
        }
        let mut objects = Some(objects);
        let mut apply = |action| {
            self.check(&caller, &action)?;
            self.apply(&caller, action, &mut objects)
        };
        actions.into_iter().map(|action| action.and_then(&mut apply)).collect()
    }

    fn check(&self, caller: &Caller, action: &Action) -> Result<(), Problem> {
        let created = match action {
            Action::Propose(admission) => &admission.submission.workspace,
            Action::SetWorkspace(name, Some(_)) => name,
            Action::SetWorkspace(_, None) => return Ok(()),
            Action::Seed { tip, .. } => {
                self.colony.seed(caller, *tip, Vec::new()).map(|_| &self.colony.trunk_ref)?
            }
            Action::SetRef(RefUpdate { name, old, .. }) => {
                if self.transaction.target_of(name.as_str()) != *old || *name == self.colony.trunk_ref {
                    return Err(
                        Problem::conflict("it has changed since you looked").then("fetch, and push again")
                    );
                }
                name
            }
        };
        match self.transaction.obstacle_to(created) {
            Some(other) => Err(Problem::conflict(format!("{created} cannot exist beside {other}"))
                .then("choose another name")),
            None => Ok(()),
        }
    }

    fn apply(
        &mut self,
        caller: &Caller,
        mut action: Action,
        objects: &mut Option<Additions>,
    ) -> Result<Applied, Problem> {
        if let Action::Propose(admission) = &mut action {
            for (path, pointer) in &admission.large_files {
                if !self.transaction.repository().large_files().has(*pointer)? {
                    return Err(Problem::validation(format!(
                        "{path} points at a large file that the server does not have"
                    ))
                    .then(format!(
                        "run `git lfs push --object-id origin {}`, and propose again",
                        pointer.oid
                    )));
                }
            }
            if let Some(repeated) = self.repeat(admission)? {
                return Ok(repeated);
            }
            let intent = self.colony.intent_of(&admission.submission)?;
            admission.submission.intent = intent;
            self.colony.check_proposal(&caller.name, intent, &self.past(intent)?)?;
        }
        let is_stored = match &action {
            Action::Propose(admission) => admission.fault.is_none(),
            Action::SetWorkspace(_, new) | Action::SetRef(RefUpdate { new, .. }) => new.is_some(),
            Action::Seed { .. } => true,
        };
        if let Some(objects) = objects.take_if(|_| is_stored) {
            self.transaction.objects.absorb(objects);
        }
        match action {
            Action::Propose(admission) => return self.propose(*admission),
            Action::SetWorkspace(name, new) => {
                let event = self.colony.vacate(&name, new);
                let ended = event.as_ref().and_then(outcome_in);
                self.record_all(event)?;
                self.transaction.set_ref(&name, new);
                return Ok(Applied::Workspace { name, is_draft: new.is_some(), ended });
            }
            Action::SetRef(update) => self.transaction.set_ref(&update.name, update.new),
            Action::Seed { tip, older } => self.record(self.colony.seed(caller, tip, older)?)?,
        }
        Ok(Applied::Set)
    }

    /// The verdict to repeat, if this head is undecided, has landed or was rejected.
    ///
    /// One that went back for a stale read gets that again, unless it now says what it has read, or appeals.
    /// Otherwise leaving out the option would land it.
    fn repeat(&mut self, Admission { submission, .. }: &Admission) -> Result<Option<Applied>, Problem> {
        let (head, pushed_to) = (submission.patch.head, &submission.workspace);
        let has_reads = submission.is_appeal
            || !submission.patch.reads.is_empty()
            || self.colony.member(&submission.agent).is_some_and(|member| !member.reads.is_empty());
        let (outcome, workspace) = match self.colony.proposal_of(head.1) {
            Some(open) => (open.outcome(), open.proposal.workspace.clone()),
            None => match self.index.settled(head)? {
                Some(Outcome { verdict: Verdict::Returned(reason), .. })
                    if has_reads || reason.code == Code::Reverted =>
                {
                    return Ok(None);
                }
                Some(outcome) => (outcome, pushed_to.clone()),
                None => return Ok(None),
            },
        };
        // Going back to an earlier commit abandons whatever was pushed to that ref since.
        let abandoned = self.colony.vacate(pushed_to, Some(head.1));
        let abandoned = abandoned
            .filter(|event| outcome_in(event).is_some_and(|other| other.proposal != outcome.proposal));
        let superseded = abandoned.iter().filter_map(outcome_in).collect();
        self.record_all(abandoned)?;
        Ok(Some(Applied::Proposed { outcome, workspace, superseded, is_repeat: true }))
    }

    fn propose(
        &mut self,
        Admission { mut submission, mut fault, .. }: Admission,
    ) -> Result<Applied, Problem> {
        let link =
            self.colony.upstream.as_ref().and_then(|upstream| upstream.link).filter(|_| fault.is_none());
        if let Some((link, inbound)) = link.zip(submission.intent.and_then(|id| self.colony.conflict_of(id)))
        {
            fault = hooks::upstream::resolve(&mut self.transaction.objects, link, inbound, &mut submission)?;
        }
        let workspace = submission.workspace.clone();
        let (id, events) = self.colony.propose(submission, self.now);
        let superseded = events.iter().filter_map(outcome_in).collect();
        self.record_all(events)?;
        match fault.zip(self.colony.proposal(id)) {
            Some((reason, open)) => self.record(open.proposal.end(Verdict::Returned(reason)))?,
            None => self.review(id)?,
        }
        Ok(Applied::Proposed { outcome: self.outcome(id)?, workspace, superseded, is_repeat: false })
    }
}

fn outcome_in(event: &Event) -> Option<Outcome> {
    if let Event::Decided { outcome, .. } = event { Some(Outcome::clone(outcome)) } else { None }
}
