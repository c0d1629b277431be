//! Takes proposals through review, the lanes and the trunk writer.

use std::sync::Arc;

use colony::{
    AgentName, Approval, Concern, ConcernKind, Event, Proposal, ProposalId, Reason, Stage, TestEvent, Verdict,
};
use config::limits;
use githost::{Error, Overlay, Result};
use hooks::inspect::{Inspection, inspect};
use hooks::lanes::{self, Context, Plan};
use hooks::writer::{Landed, Writer};
use hooks::{Stop, admit, review};

use notes::TestRun;

use super::testing::Clearance;
use super::{Action, Cycle, Prepared, Stamp};

impl Cycle<'_> {
    /// Why the one proposal of `push` would go back if it were made now. Records nothing.
    pub fn rehearse(&self, Prepared { actions, objects, .. }: Prepared) -> Result<Option<Reason>> {
        let objects = Overlay::with(self.objects(), objects);
        let context = Context { objects: &objects, ..self.context() };
        for action in actions {
            let Ok(Action::Propose(admission)) = action else { continue };
            let Some(Event::Proposed(proposal)) = self.colony.propose(admission.submission, self.now).1.pop()
            else {
                continue;
            };
            match lanes::plan(context, &proposal).and_then(|plan| inspect(context, &proposal, plan)) {
                Ok(_) => {}
                Err(Stop::Returned(reason)) => return Ok(Some(reason)),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    /// What a proposal would do to the tip. `None` if nothing.
    pub(super) fn inspect(
        &self,
        proposal: &Proposal,
        prepared: Option<Plan>,
    ) -> Result<Option<Inspection>, Stop> {
        let context = self.context();
        let plan = prepared
            .filter(|plan| plan.holds_at(context))
            .map_or_else(|| lanes::plan(context, proposal), Ok)?;
        (!plan.writes.is_empty() || proposal.joins.is_some())
            .then(|| inspect(context, proposal, plan))
            .transpose()
    }

    /// Lands what the lanes hold, up to one cycle's worth, and what has passed the gate.
    pub(super) fn land(&mut self, stamp: Stamp<'_>) -> Result<()> {
        let has_work = !self.colony.is_paused && (!self.lanes.is_empty() || self.is_gate_due());
        let Some(trunk) = self.colony.trunk.as_ref().filter(|_| has_work) else { return Ok(()) };
        let mut writer =
            Writer::new(&self.transaction.objects, stamp.signer, stamp.committer, trunk.tip, stamp.now)?;
        let mut room = limits::CYCLE_PROPOSALS;
        while room > 0 && !self.lanes.is_empty() {
            let batch = self.lanes.next_batch(self.colony, room);
            room -= batch.len();
            let plans = lanes::prepare(self.context(), &batch);
            for (proposal, plan) in batch.iter().zip(plans) {
                match self.examine(proposal, plan) {
                    Ok(Ok(inspection)) => self.land_inspected(&mut writer, proposal, inspection, None)?,
                    Ok(Err(event @ Event::Rebased { .. })) => {
                        self.record(event)?;
                        self.requeue(proposal.id)?;
                    }
                    Ok(Err(event)) => self.record(event)?,
                    Err(stop) => self.stop(proposal, stop)?,
                }
            }
        }
        self.run_gate(&mut writer)?;

        let notes_ref = notes::notes_ref();
        let parent = self.transaction.target_of(notes_ref.as_str());
        if let Some(notes) = writer.finish(&mut self.transaction.objects, parent)? {
            self.transaction.set_ref(&notes_ref, Some(notes));
        }
        Ok(())
    }

    /// What an approved proposal would do to the writer's running tip, or else what becomes of it.
    fn examine(
        &mut self,
        proposal: &Proposal,
        prepared: Option<Plan>,
    ) -> Result<Result<Inspection, Event>, Stop> {
        if let Some(patch) =
            admit::readmit(&mut self.transaction.objects, self.index, &proposal.agent, &proposal.patch)?
        {
            if proposal.joins.is_some() {
                return Err(Reason::new(
                    colony::Code::Conflict,
                    "a commit that it builds on has landed meanwhile",
                )
                .into());
            }
            return Ok(Err(Event::Rebased { proposal: proposal.id, patch }));
        }
        Ok(self.inspect(proposal, prepared)?.ok_or_else(|| proposal.end(Verdict::Closed)))
    }

    /// Lands it, unless it has yet to be confirmed by a person or by tests. `gated` is the run that has let it through the gate.
    pub(super) fn land_inspected(
        &mut self,
        writer: &mut Writer<'_>,
        proposal: &Arc<Proposal>,
        inspection: Inspection,
        gated: Option<TestRun>,
    ) -> Result<()> {
        let Some(Stage::Approved(approval)) =
            self.colony.proposal(proposal.id).map(|open| open.stage.clone())
        else {
            unreachable!("a batch holds approved proposals, and deciding one changes no other");
        };
        let policy = self.colony.policy.clone();
        let mut approved = match review::confirm(&policy, proposal, &approval, inspection) {
            Ok(approved) => approved,
            Err(escalation) => {
                if escalation.wants_model() {
                    self.hearings.retry_by(self.now);
                }
                return self.refer(proposal, escalation);
            }
        };
        approved.tests = match gated {
            Some(run) => Some(run),
            None if proposal.is_upstreams() => None,
            None if self.stops_at_gate(proposal) => return Ok(()),
            None => match self.clear(proposal, approved.inspection())? {
                Clearance::Go(run) => run,
                Clearance::Wait => return Ok(()),
                Clearance::Back(reason) => return self.record(proposal.end(Verdict::Returned(reason))),
            },
        };
        let Landed { event, writes } = writer.land(&mut self.transaction.objects, approved)?;
        let reached = self.code.advance(&self.transaction.objects, writer.tree(), &writes)?;
        self.record(event)?;
        self.reopen(proposal)?;
        // Whoever lets a change lose tests at the gate accepts those that are left.
        if matches!(&approval, Approval::Person { accepted, .. } if accepted.has(&ConcernKind::Gate))
            && self.colony.testing.red.is_none()
        {
            self.record(TestEvent::Reset { accepts: true, by: AgentName::host() }.into())?;
        }
        self.audit_landing(proposal, writes.into_iter().map(|write| write.path).chain(reached))
    }

    pub(super) fn requeue(&mut self, id: ProposalId) -> Result<()> {
        match self.colony.proposal(id) {
            Some(open) if open.stage != Stage::InReview => self.lanes.push(self.colony, &open.proposal),
            _ => self.review(id)?,
        }
        Ok(())
    }
}

/// A failure that is one proposal's own sends it to a person, and must not hold up the others.
pub(super) fn stopped(proposal: &Proposal, stop: Stop) -> Result<Event> {
    match stop {
        Stop::Returned(reason) => Ok(proposal.end(Verdict::Returned(reason))),
        Stop::Failed(error @ Error::Disk { .. }) => Err(error),
        Stop::Failed(error) => {
            let concern =
                Concern::new(ConcernKind::Unchecked, format!("it could not be checked: {}", error.report()));
            Ok(Event::Escalated { proposal: proposal.id, escalation: Arc::new(concern.into()) })
        }
    }
}
