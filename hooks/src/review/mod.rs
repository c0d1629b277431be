//! Review: whether a change may land, or must wait for a person.

use colony::{AgentName, Approval, Escalation, Proposal};
use config::Policy;
use githost::tree::Change;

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

/// The first look at a proposal, before it joins a lane.
pub fn review(policy: &Policy, proposal: &Proposal) -> Result<Approval, Escalation> {
    check(policy, proposal, &Approval::Policy, &proposal.patch.writes).map(|()| Approval::Policy)
}

/// A second look at one that would wait for a person, once it is known what it would do to trunk.
pub fn reconsider(escalation: Escalation, inspection: &Inspection) -> Result<Approval, Escalation> {
    match (escalation, inspection.proof) {
        (Escalation::Unconfirmed, _) if !inspection.objections.is_empty() => {
            Err(Escalation::Appealed(inspection.objections.clone()))
        }
        (Escalation::Unconfirmed, Some(rule)) => Ok(Approval::Proof(rule)),
        (escalation, _) => Err(escalation),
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
    check(policy, proposal, approval, &inspection.plan.writes)?;
    let is_overruled =
        |objection| matches!(approval, Approval::Person { overruled, .. } if overruled.contains(objection));
    match approval {
        _ if !inspection.objections.iter().all(is_overruled) => {
            Err(Escalation::Appealed(inspection.objections))
        }
        Approval::Proof(rule) if inspection.proof != Some(*rule) => Err(Escalation::Unconfirmed),
        _ => Ok(Approved { proposal, approval, policy, inspection, tests: None }),
    }
}

fn check(
    policy: &Policy,
    proposal: &Proposal,
    approval: &Approval,
    writes: &[Change],
) -> Result<(), Escalation> {
    let cleared = match approval {
        Approval::Person { name, cleared, .. }
            if policy.allows_self_approval() || *name != proposal.agent.root() =>
        {
            Some(cleared)
        }
        _ => None,
    };
    let protected = writes
        .iter()
        .map(|write| &write.path)
        .filter(|path| policy.review.protected_paths.matches(path.as_bytes()));
    let is_automatic_revert = policy.tests.auto_revert && proposal.agent == AgentName::host();
    if protected.clone().any(|path| cleared.is_none_or(|cleared| cleared.binary_search(path).is_err())) {
        Err(Escalation::Protected(protected.cloned().collect()))
    } else if cleared.is_some()
        || matches!(approval, Approval::Proof(_))
        || is_automatic_revert
        || policy.lands_unattended()
    {
        Ok(())
    } else {
        Err(Escalation::Unconfirmed)
    }
}
