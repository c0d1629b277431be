//! Takes proposals through review, the lanes and the trunk writer.

use colony::{Escalation, Event, Proposal, ProposalId, Reason, Stage, Verdict};
use config::limits;
use githost::{Error, Overlay, Result};
use hooks::inspect::{Inspection, inspect};
use hooks::lanes::{self, Context, Plan};
use hooks::writer::{Landed, Writer};
use hooks::{Stop, admit, review};

use super::{Action, Cycle, Prepared, Stamp};

enum Decision {
    Lands(Landed),
    Otherwise(Event),
}

impl Cycle<'_> {
    /// Sends a proposal that is in review to a lane, to a person, or back.
    pub(super) fn review(&mut self, id: ProposalId) -> Result<()> {
        let Some(open) = self.colony.proposal(id) else { return Ok(()) };
        let proposal = &open.proposal;
        let event = match review::review(&self.colony.policy, proposal) {
            Ok(approval) => Event::Approved { proposal: id, approval },
            // Nobody should spend time on a change that could not land anyway.
            Err(escalation) => match self.inspect(proposal, None) {
                Ok(Some(inspection)) => match review::reconsider(escalation, &inspection) {
                    Ok(approval) => Event::Approved { proposal: id, approval },
                    Err(escalation) => Event::Escalated { proposal: id, escalation },
                },
                Ok(None) => proposal.end(Verdict::Closed),
                Err(stop) => stopped(proposal, stop)?,
            },
        };
        self.record(event)
    }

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
    fn inspect(&self, proposal: &Proposal, prepared: Option<Plan>) -> Result<Option<Inspection>, Stop> {
        let context = self.context();
        let plan = prepared
            .filter(|plan| plan.holds_at(context))
            .map_or_else(|| lanes::plan(context, proposal), Ok)?;
        (!plan.writes.is_empty()).then(|| inspect(context, proposal, plan)).transpose()
    }

    /// Lands what the lanes hold, up to one cycle's worth.
    pub(super) fn land(&mut self, stamp: Stamp<'_>) -> Result<()> {
        let Some(trunk) =
            self.colony.trunk.as_ref().filter(|_| !self.colony.is_paused && !self.lanes.is_empty())
        else {
            return Ok(());
        };
        let mut writer =
            Writer::new(&self.transaction.objects, stamp.signer, stamp.committer, trunk.tip, stamp.now)?;
        let mut room = limits::CYCLE_PROPOSALS;
        while room > 0 && !self.lanes.is_empty() {
            let batch = self.lanes.next_batch(self.colony, room);
            room -= batch.len();
            let plans = lanes::prepare(self.context(), &batch);
            for (proposal, plan) in batch.iter().zip(plans) {
                match self.decide(&mut writer, proposal, plan) {
                    Ok(Decision::Lands(Landed { event, writes })) => {
                        let reached = self.code.advance(&self.transaction.objects, writer.tree(), &writes)?;
                        self.record(event)?;
                        self.audit_landing(
                            proposal,
                            writes.into_iter().map(|write| write.path).chain(reached),
                        )?;
                    }
                    Ok(Decision::Otherwise(event @ Event::Rebased { .. })) => {
                        self.record(event)?;
                        self.requeue(proposal.id)?;
                    }
                    Ok(Decision::Otherwise(event)) => self.record(event)?,
                    Err(stop) => self.record(stopped(proposal, stop)?)?,
                }
            }
        }

        let notes_ref = notes::notes_ref();
        let parent = self.transaction.target_of(notes_ref.as_str());
        if let Some(notes) = writer.finish(&mut self.transaction.objects, parent)? {
            self.transaction.set_ref(&notes_ref, Some(notes));
        }
        Ok(())
    }

    /// What becomes of an approved proposal at the writer's running tip.
    fn decide(
        &mut self,
        writer: &mut Writer<'_>,
        proposal: &Proposal,
        prepared: Option<Plan>,
    ) -> Result<Decision, Stop> {
        if let Some(patch) =
            admit::readmit(&mut self.transaction.objects, self.index, &proposal.agent, &proposal.patch)?
        {
            return Ok(Decision::Otherwise(Event::Rebased { proposal: proposal.id, patch }));
        }
        let Some(inspection) = self.inspect(proposal, prepared)? else {
            return Ok(Decision::Otherwise(proposal.end(Verdict::Closed)));
        };
        let Some(Stage::Approved(approval)) = self.colony.proposal(proposal.id).map(|open| &open.stage)
        else {
            unreachable!("a batch holds approved proposals, and deciding one changes no other");
        };
        Ok(match review::confirm(&self.colony.policy, proposal, approval, inspection) {
            Ok(approved) => Decision::Lands(writer.land(&mut self.transaction.objects, approved)?),
            Err(escalation) => Decision::Otherwise(Event::Escalated { proposal: proposal.id, escalation }),
        })
    }

    fn requeue(&mut self, id: ProposalId) -> Result<()> {
        match self.colony.proposal(id) {
            Some(open) if open.stage != Stage::InReview => self.lanes.push(self.colony, &open.proposal),
            _ => self.review(id)?,
        }
        Ok(())
    }
}

/// A failure that is one proposal's own sends it to a person, and must not hold up the others.
fn stopped(proposal: &Proposal, stop: Stop) -> Result<Event> {
    match stop {
        Stop::Returned(reason) => Ok(proposal.end(Verdict::Returned(reason))),
        Stop::Failed(error @ Error::Disk { .. }) => Err(error),
        Stop::Failed(error) => {
            Ok(Event::Escalated { proposal: proposal.id, escalation: Escalation::Unchecked(error.report()) })
        }
    }
}
