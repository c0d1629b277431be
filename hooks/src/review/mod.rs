//! Review: a proof, then models, then a person, each only where the one before cannot confirm a change.

mod acceptance;
pub mod antibodies;
mod contest;
mod danger;
mod dossier;
mod goals;
mod hearing;
mod owners;
mod prompts;
mod proofs;
mod screen;
pub mod sealed;
mod secrets;

use std::hash::BuildHasher;

pub(crate) use acceptance::unmet;
use colony::{AgentName, Approval, Concern, ConcernKind, Escalation, Layer, Proposal};
use config::Policy;
pub use contest::{Ballot, Entry, Judging};
pub use dossier::Dossier;
pub use hearing::{Call, Finding, Hearing};
pub(crate) use screen::{Screening, screen};
pub use secrets::redact;
pub(crate) use secrets::redact_bytes;

use crate::inspect::Inspection;

/// A change that may land. Only [`confirm`] makes one, and the trunk writer takes nothing else.
pub struct Approved<'a> {
    pub(crate) proposal: &'a Proposal,
    pub(crate) approval: &'a Approval,
    pub(crate) policy: &'a Policy,
    pub(crate) inspection: Inspection,
    /// What was run on it, for its note.
    pub tests: Option<notes::TestRun>,
}

impl Approved<'_> {
    pub fn inspection(&self) -> &Inspection {
        &self.inspection
    }
}

pub enum Route {
    Lane(Approval),
    Models,
    Person(Escalation),
}

/// Whether it can join a lane without a first inspection, since it most likely lands. The writer's own still follows.
pub fn skips_first_look(policy: &Policy, proposal: &Proposal) -> bool {
    policy.lands_unattended()
        && proposal.recipe.is_none()
        && proposal.reverts.is_none()
        && !proposal
            .patch
            .writes
            .iter()
            .any(|write| policy.review.protected_paths.matches(write.path.as_bytes()))
}

pub fn route(policy: &Policy, proposal: &Proposal, Inspection { screening, .. }: &Inspection) -> Route {
    if screening.needs_person() {
        Route::Person(screening.concerns.clone())
    } else if needs_no_confirmation(policy, proposal) {
        Route::Lane(Approval::Policy)
    } else if let Some(proof) = screening.proof {
        Route::Lane(Approval::Proof(proof))
    } else if proposal.recipe.is_some() || proposal.reverts.is_some() {
        let who = if policy.allows_self_approval() { "a person" } else { "a second person" };
        Route::Person(
            screening.and(
                ConcernKind::Unconfirmed,
                &format!("a revert or a recipe needs {who} under this preset"),
            ),
        )
    } else if policy.review.has_models() {
        Route::Models
    } else {
        Route::Person(screening.and(
            ConcernKind::Unconfirmed,
            "no proof or model has confirmed it, so this colony's policy needs a person",
        ))
    }
}

/// Holds an approval against the present policy, and against what would really land: an edit can
/// follow a rename into a protected folder, and a proof can cease to hold.
pub fn confirm<'a>(
    policy: &'a Policy,
    proposal: &'a Proposal,
    approval: &'a Approval,
    inspection: Inspection,
) -> Result<Approved<'a>, Escalation> {
    let screening = &inspection.screening;
    let holds = match approval {
        Approval::Person { name, accepted, .. }
            if policy.allows_self_approval() || *name != proposal.agent.root() =>
        {
            let is_new = |concern: &&Concern| concern.needs_person() && !accepted.covers(concern);
            let new: Escalation = screening.concerns.concerns().iter().filter(is_new).cloned().collect();
            if !new.concerns().is_empty() {
                return Err(new);
            }
            true
        }
        _ if screening.needs_person() => return Err(screening.concerns.clone()),
        Approval::Policy | Approval::Person { .. } => false,
        Approval::Proof(proof) => screening.proof == Some(*proof),
        Approval::Model(given) => {
            given.terms == terms(policy) && (given.layer == Layer::Model || screening.autonomy.is_some())
        }
    };
    if holds || needs_no_confirmation(policy, proposal) {
        return Ok(Approved { proposal, approval, policy, inspection, tests: None });
    }
    Err(screening.and(
        ConcernKind::Unconfirmed,
        "what confirmed it no longer holds, so this colony's policy needs a person",
    ))
}

fn needs_no_confirmation(policy: &Policy, proposal: &Proposal) -> bool {
    policy.lands_unattended()
        || proposal.is_upstreams()
        || (policy.tests.auto_revert && proposal.agent == AgentName::host())
}

/// A digest of the keys on which a model's approval depends.
fn terms(Policy { review, .. }: &Policy) -> u64 {
    let numbers = [review.confidence, review.hit, review.needs_human].map(f64::to_bits);
    foldhash::quality::FixedState::default().hash_one((
        numbers,
        review.quoted_acceptance,
        Vec::from_iter(review.models()),
    ))
}
