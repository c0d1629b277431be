//! Takes proposals through review. Whoever drives the engine makes the model calls.

mod contests;
mod errands;
mod hearings;
mod people;
mod resolver;

use colony::{Approval, Event, ProposalId, Stage, Undecided, Verdict};
use githost::Result;
pub(super) use hearings::Hearings;
pub use hearings::{Asked, Subject};
use hooks::inspect::Inspection;
use hooks::review::{self, Route};

use super::Cycle;

impl Cycle<'_> {
    /// Sends a proposal that is in review to a lane, to the models, to a person, or back.
    pub(super) fn review(&mut self, id: ProposalId) -> Result<()> {
        let Some(Undecided { proposal, .. }) = self.colony.proposal(id) else { return Ok(()) };
        if review::skips_first_look(&self.colony.policy, proposal)
            && self.colony.contest_of(proposal.intent.id).is_none()
        {
            self.record(Event::Approved { proposal: id, approval: Approval::Policy })?;
        } else if self.triage(id)?.is_some() {
            self.hearings.queue.push_back(id);
        }
        Ok(())
    }

    /// Settles what takes no model, and otherwise returns what the models are to see. Nobody should
    /// spend time or money on a change that could not land anyway.
    fn triage(&mut self, id: ProposalId) -> Result<Option<Inspection>> {
        let Some(open) = self.colony.proposal(id) else { return Ok(None) };
        let (proposal, is_new) = (open.proposal.clone(), open.stage == Stage::InReview);
        if let Some(contest) = self.colony.contest_of(proposal.intent.id) {
            return self.enter(contest, &proposal).map(|()| None);
        }
        match self.inspect(&proposal, None) {
            Ok(Some(inspection)) => match review::route(&self.colony.policy, &proposal, &inspection) {
                Route::Models => return Ok(Some(inspection)),
                // A laxer policy does not release what already waits.
                Route::Lane(Approval::Policy) if !is_new => {}
                Route::Lane(approval) => self.record(Event::Approved { proposal: id, approval })?,
                Route::Person(escalation) => self.refer(&proposal, escalation)?,
            },
            Ok(None) => self.record(proposal.end(Verdict::Closed))?,
            Err(stop) => self.stop(&proposal, stop)?,
        }
        Ok(None)
    }
}
