//! Undoes a landing by an ordinary proposal: its parent's tree, made on top of it.

use colony::{AgentName, Caller, Outcome, Problem, ProposalId, Role, Verdict};
use githost::{Objects, Overlay};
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
        let mut objects = Overlay::new(self.objects());
        let before = objects.commit(objects.commit(commit)?.parents[0])?.tree;
        let summary =
            format!("Revert \"{title}\"\n\nThis reverts commit {commit}, {id}. {}", colony::text::line(why));
        let head = commit_tree(&mut objects, before, commit, by, &summary, self.now)?;
        let options = Options { is_made_here: true, ..Options::default() };
        let mut admission =
            admit(&mut objects, self.index, by, by.workspace(&format!("revert-{id}"))?, head, options)?;
        admission.submission.reverts = Some(id);
        let (caller, actions) =
            (Caller { name: by.clone(), role: Role::Owner }, vec![Ok(Action::Propose(Box::new(admission)))]);
        self.propose_one(Prepared { caller, actions, objects: objects.into_additions(), is_atomic: false })
    }

    /// Applies a push of one proposal.
    pub fn propose_one(&mut self, push: Prepared) -> Result<Outcome, Problem> {
        match self.push(push).remove(0)? {
            Applied::Proposed { outcome, .. } => Ok(outcome),
            other => unreachable!("a proposal was applied as {other:?}"),
        }
    }
}
