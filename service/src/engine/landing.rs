//! Takes proposals through review, the lanes and the trunk writer.

use colony::{Escalation, Event, Proposal, ProposalId, Stage, Verdict};
use config::limits;
use githost::{Error, ObjectId, Objects, Overlay, Result};
use hooks::lanes::{self, Context, Plan};
use hooks::writer::{self, Writer};
use hooks::{Stop, admit, review};

use super::{Cycle, Stamp};

impl Cycle<'_> {
    /// Sends a proposal that is in review to a lane, to a person, or back.
    pub(super) fn review(&mut self, id: ProposalId) -> Result<()> {
        let Some(open) = self.colony.proposal(id) else { return Ok(()) };
        let proposal = &open.proposal;
        let event = match review::review(&self.colony.policy, proposal) {
            Ok(approval) => Event::Approved { proposal: id, approval },
            // Nobody should spend time on a change that could not land anyway.
            Err(escalation) => match self.changes_trunk(proposal) {
                Ok(true) => Event::Escalated { proposal: id, escalation },
                Ok(false) => proposal.end(Verdict::Closed),
                Err(stop) => stopped(proposal, stop)?,
            },
        };
        self.record(event)
    }

    fn changes_trunk(&self, proposal: &Proposal) -> Result<bool, Stop> {
        let tip = self.colony.trunk.as_ref().map_or(proposal.patch.base, |trunk| trunk.tip);
        let context = self.context(self.transaction.objects.commit(tip.commit)?.tree);
        let plan = lanes::plan(context, proposal)?;
        writer::link(&mut Overlay::new(context.objects), context.history, context.trunk, &plan)?;
        Ok(!plan.writes.is_empty())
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
            let plans = lanes::prepare(self.context(writer.tree()), &batch);
            for (proposal, plan) in batch.iter().zip(plans) {
                let event =
                    self.decide(&mut writer, proposal, plan).or_else(|stop| stopped(proposal, stop))?;
                let was_rebased = matches!(event, Event::Rebased { .. });
                self.record(event)?;
                if was_rebased {
                    self.requeue(proposal.id)?;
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
    ) -> Result<Event, Stop> {
        if let Some(patch) =
            admit::readmit(&mut self.transaction.objects, self.index, &proposal.agent, &proposal.patch)?
        {
            return Ok(Event::Rebased { proposal: proposal.id, patch });
        }
        let context = self.context(writer.tree());
        let plan = match prepared.filter(|plan| plan.holds_at(context.objects, context.trunk)) {
            Some(plan) => plan,
            None => lanes::plan(context, proposal)?,
        };
        if plan.writes.is_empty() {
            return Ok(proposal.end(Verdict::Closed));
        }
        let Some(Stage::Approved(approval)) = self.colony.proposal(proposal.id).map(|open| &open.stage)
        else {
            unreachable!("a batch holds approved proposals, and deciding one changes no other");
        };
        match review::confirm(&self.colony.policy, proposal, approval, plan) {
            Ok(approved) => writer.land(&mut self.transaction.objects, self.index, approved),
            Err(escalation) => Ok(Event::Escalated { proposal: proposal.id, escalation }),
        }
    }

    fn requeue(&mut self, id: ProposalId) -> Result<()> {
        match self.colony.proposal(id) {
            Some(open) if open.stage != Stage::InReview => self.lanes.push(self.colony, &open.proposal),
            _ => self.review(id)?,
        }
        Ok(())
    }

    fn context(&self, trunk: ObjectId) -> Context<'_> {
        Context {
            objects: &self.transaction.objects,
            history: self.index,
            policy: &self.colony.policy,
            trunk,
        }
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
