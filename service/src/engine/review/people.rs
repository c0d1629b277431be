//! Puts changes before people, and learns from what they decide.

use colony::{
    AgentName, Caller, Code, Comment, Escalation, Judgement, Outcome, Problem, Proposal, ProposalId, Reason,
    ReviewEvent, Right, Role, Verdict, is_drawn,
};
use githost::{Overlay, RepoPath, Result};
use hooks::review::{antibodies, redact, sealed};

use crate::engine::Cycle;

impl Cycle<'_> {
    pub(in crate::engine) fn refer(&mut self, proposal: &Proposal, escalation: Escalation) -> Result<()> {
        let earlier = self.colony.proposal(proposal.id).and_then(|open| open.escalation());
        let (is_first, event) = match earlier {
            Some(earlier) if *earlier == escalation => return Ok(()),
            earlier => (earlier.is_none(), self.colony.refer(proposal, escalation, self.now)),
        };
        // Only where a person is the one check can a canary measure them.
        let canary = match &event {
            colony::Event::Escalated { escalation, .. }
                if is_first
                    && !escalation.is_by_rule()
                    && is_drawn(proposal.patch.head.1, self.colony.policy.review.canary_rate) =>
            {
                sealed::canary(self.context(), proposal, escalation)?
            }
            _ => None,
        };
        self.record(event)?;
        self.record_all(canary.map(|canary| ReviewEvent::Planted(canary.into()).into()))
    }

    /// Decides a proposal, an audit or a canary, and says how it then stands.
    pub fn decide(
        &mut self,
        caller: &Caller,
        id: ProposalId,
        judgement: Judgement,
        why: &str,
        comments: &[Comment],
    ) -> Result<Outcome, Problem> {
        caller.require(Right::Decide)?;
        let why = &*redact(why);
        if let Some(canary) = self.colony.oversight.canaries.get(&id).cloned() {
            let is_caught = judgement != Judgement::Approve;
            self.record(ReviewEvent::Unmasked { canary: id, by: caller.name.clone(), is_caught }.into())?;
            let message = format!(
                "it was a canary, which cannot land, and you {} it: {}",
                if is_caught { "caught" } else { "missed" },
                canary.flaw
            );
            return Ok(canary.guise.proposal.outcome(Verdict::Rejected(Reason::new(Code::Review, message))));
        } else if let Some(sample) = self.colony.oversight.samples.get(&id).cloned() {
            self.record(self.colony.audit(caller, &sample, judgement, why)?)?;
            if judgement != Judgement::Approve {
                self.immunize(caller, id, &sample.paths, why)?;
            }
            return self.outcome(id);
        }
        let open = self.undecided(id)?.clone();
        self.record(self.colony.judge(caller, &open, judgement, why, comments)?)?;
        if judgement == Judgement::Reject
            && open.hits.is_empty()
            && !open.escalation().is_some_and(Escalation::is_by_rule)
        {
            self.immunize(
                caller,
                id,
                &Vec::from_iter(open.proposal.patch.writes.iter().map(|write| write.path.clone())),
                why,
            )?;
        }
        self.outcome(id)
    }

    /// Proposes an antibody in the host's name, and approves it in the caller's. Only a model could ask its question.
    fn immunize(
        &mut self,
        caller: &Caller,
        rejected: ProposalId,
        paths: &[RepoPath],
        why: &str,
    ) -> Result<(), Problem> {
        let (policy, why) = (&self.colony.policy.review, colony::text::line(why));
        if !policy.antibodies || !policy.has_models() || why.is_empty() {
            return Ok(());
        }
        let mut objects = Overlay::new(self.objects());
        let tree = antibodies::add(&mut objects, self.context(), rejected, paths, &caller.name, &why)?;
        let host = Caller { name: AgentName::host(), role: Role::Owner };
        let summary = format!("Add an antibody for {rejected}\n\n{}: {why}", caller.name);
        let push = self.made_here(
            objects,
            &host.name,
            (self.colony.tip()?.commit, tree),
            &format!("antibody-{rejected}"),
            &summary,
            None,
        )?;
        let id = self.propose_one(push)?.proposal;
        self.approve_own(caller, id, "Rejected the change that it is made from")
    }

    /// Approves what the host has made at `caller`'s word, if it waits and they may.
    pub fn approve_own(&mut self, caller: &Caller, id: ProposalId, why: &str) -> Result<(), Problem> {
        let open = self
            .colony
            .proposal(id)
            .filter(|open| open.escalation().is_some_and(|it| !it.has(&colony::ConcernKind::Objection)));
        let approval =
            open.and_then(|open| self.colony.judge(caller, open, Judgement::Approve, why, &[]).ok());
        Ok(self.record_all(approval)?)
    }
}
