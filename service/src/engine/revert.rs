//! Undoes a landing by an ordinary proposal: its parent's tree, made on top of it.

use std::sync::Arc;

use colony::{
    AgentName, Caller, Event, Intent, Origin, Outcome, Problem, Proposal, ProposalId, Role, Verdict,
};
use githost::{ObjectId, Objects, Overlay, Result};
use hooks::History;
use hooks::admit::inline::commit_tree;
use hooks::admit::{Options, admit};

use super::{Action, Applied, Cycle, Prepared};

impl Cycle<'_> {
    pub fn revert(&mut self, by: &AgentName, id: ProposalId, why: &str) -> Result<Outcome, Problem> {
        let Outcome { verdict, title, .. } = self.outcome(id)?;
        let Verdict::Landed(commit) = verdict else {
            return Err(Problem::conflict(format!(
                "{id} is {}, and only a landing can be reverted",
                verdict.status()
            )));
        };
        if let Some(revert) = self.index.revert_of(id)? {
            return Err(Problem::conflict(format!("{id} has already been reverted, by {revert}")));
        }

        let summary =
            format!("Revert \"{title}\"\n\nThis reverts commit {commit}, {id}. {}", colony::text::line(why));
        let change = (commit, self.objects().trees_around(commit)?.0);
        let push = self.made_here(
            Overlay::new(self.objects()),
            by,
            change,
            &format!("revert-{id}"),
            &summary,
            Some(id),
        )?;
        self.propose_one(push)
    }

    /// Offers again the intent of a landing that `revert` has undone. Rules and repairs reopen their own.
    pub(super) fn reopen(&mut self, revert: &Proposal) -> Result<()> {
        let Some(undone) = revert.reverts.map(|id| self.index.outcome(id)).transpose()?.flatten() else {
            return Ok(());
        };
        let is_declared = |intent: &Arc<Intent>| {
            matches!(intent.declared_by, Origin::Person(_) | Origin::Agent { .. } | Origin::Issue { .. })
        };
        let Some(mut intent) =
            self.past([undone.intent])?.remove(&undone.intent).map(|it| it.intent).filter(is_declared)
        else {
            return Ok(());
        };
        let why = format!(
            "{} did this, and {} reverted that. {}\n\n{}",
            undone.proposal, revert.agent, revert.intent.why, intent.why
        );
        Arc::make_mut(&mut intent).why = colony::text::bounded(why.trim_end()).into();
        self.record(Event::Declared(vec![intent]))
    }

    /// A push, in the name of `by`, of a commit with this parent and this tree.
    pub(super) fn made_here(
        &self,
        mut objects: Overlay<'_>,
        by: &AgentName,
        (parent, tree): (ObjectId, ObjectId),
        topic: &str,
        summary: &str,
        reverts: Option<ProposalId>,
    ) -> Result<Prepared, Problem> {
        let head = commit_tree(&mut objects, tree, parent, by, summary, self.now)?;
        let options = Options { is_made_here: true, ..Options::default() };
        let mut admission = admit(&mut objects, self.index, by, by.workspace(topic)?, head, options)?;
        admission.submission.reverts = reverts;
        let (caller, actions) =
            (Caller { name: by.clone(), role: Role::Owner }, vec![Ok(Action::Propose(Box::new(admission)))]);
        Ok(Prepared { caller, actions, objects: objects.into_additions(), is_atomic: false })
    }

    /// Applies a push of one proposal.
    pub fn propose_one(&mut self, push: Prepared) -> Result<Outcome, Problem> {
        match self.push(push).remove(0)? {
            Applied::Proposed { outcome, .. } => Ok(outcome),
            other => unreachable!("a proposal was applied as {other:?}"),
        }
    }
}
