//! Gives a change that conflicts one call to the resolver, before it goes back.

use std::sync::Arc;

use colony::{Code, Event, Proposal, ProposalId, Reason, Verdict};
use githost::{Overlay, Result};
use hooks::Stop;
use hooks::lanes::Conflict;
use models::{Answer, Failure};

use super::errands::{Errand, Purpose};
use crate::engine::Cycle;
use crate::engine::landing::stopped;

pub struct Resolving {
    proposal: Arc<Proposal>,
    conflict: Conflict,
    /// Why it goes back if the resolver fails.
    reason: Reason,
}

impl Cycle<'_> {
    /// Acts on a stage's refusal to let a change go further.
    pub(in crate::engine) fn stop(&mut self, proposal: &Arc<Proposal>, stop: Stop) -> Result<()> {
        let model = &self.colony.policy.merge.resolver_model;
        let is_plain = proposal.resolutions.is_empty()
            && proposal.recipe.is_none()
            && proposal.reverts.is_none()
            && proposal.joins.is_none();
        let reason = match stop {
            Stop::Returned(reason) if reason.code == Code::Conflict && is_plain && !model.is_empty() => {
                reason
            }
            stop => return self.record(stopped(proposal, stop)?),
        };
        if self.hearings.resolving.contains_key(&proposal.id) {
            return Ok(());
        }
        match Conflict::of(self.context(), proposal) {
            Ok(Some(conflict)) => {
                let errand = Errand {
                    purpose: Purpose::Resolve(proposal.id),
                    model: model.clone(),
                    intent: proposal.intent.id,
                };
                self.hearings.errands.add(errand, conflict.prompt());
                self.hearings
                    .resolving
                    .insert(proposal.id, Resolving { proposal: proposal.clone(), conflict, reason });
                Ok(())
            }
            Ok(None) => self.record(stopped(proposal, reason.into())?),
            Err(error) => self.record(stopped(proposal, error.into())?),
        }
    }

    pub(super) fn hear_resolver(
        &mut self,
        id: ProposalId,
        model: String,
        answer: Result<Answer, Failure>,
    ) -> Result<()> {
        let Some(Resolving { proposal, conflict, mut reason }) = self.hearings.resolving.remove(&id) else {
            return Ok(());
        };
        match self.colony.proposal(id) {
            None => return Ok(()),
            Some(open) if !Arc::ptr_eq(&open.proposal, &proposal) => return self.requeue(id),
            Some(_) => {}
        }
        let mut objects = Overlay::new(self.objects());
        let fault = match answer {
            Err(Failure::Outage(cause) | Failure::Unusable(cause)) => cause,
            Ok(answer) => match conflict.resolve(&mut objects, answer)? {
                Err(fault) => fault.into(),
                Ok(resolutions) => {
                    self.store(objects.into_additions());
                    self.record(Event::Resolved { proposal: id, model, resolutions })?;
                    return self.review(id);
                }
            },
        };
        reason.detail = format!("{}\nThe resolver, {model}, {fault}.", reason.detail.trim_end());
        self.record(proposal.end(Verdict::Returned(reason)))
    }
}
