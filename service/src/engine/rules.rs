//! Keeps an intent open for each file on trunk that breaks an architecture rule.

use std::sync::Arc;

use colony::{Audit, Ending, Event, Problem, Proposal, Rule};
use githost::{ObjectId, RepoPath, Result, tree};
use hooks::inspect::rules::audit;

use super::Cycle;

impl Cycle<'_> {
    /// `broken` are the files that broke the rule in `tree`, an earlier state of trunk.
    pub fn add_rule(
        &mut self,
        rule: Rule,
        tree: ObjectId,
        mut broken: Vec<Audit>,
    ) -> Result<Arc<Rule>, Problem> {
        let rule = self.colony.add_rule(rule, broken.len())?;
        let moved: Vec<_> = tree::changes(self.objects(), tree, self.code.tree())?
            .into_iter()
            .map(|change| change.path)
            .collect();
        broken.retain(|audit| moved.binary_search(&audit.path).is_err());
        broken.iter_mut().for_each(|audit| audit.rule = rule.clone());
        broken.extend(audit(
            self.objects(),
            self.code,
            self.code.tree(),
            std::slice::from_ref(&rule),
            &moved,
        )?);
        self.record(Event::RuleAdded(rule.clone()))?;
        self.record_all(self.colony.follow_audits(broken, None, self.now))?;
        Ok(rule)
    }

    pub(super) fn audit_everything(&mut self) -> Result<()> {
        if self.colony.rules().next().is_none() {
            return Ok(());
        }
        let files = codemap::files_of(self.objects(), self.code.tree(), |_| true)?;
        self.audit(files.into_iter().map(|(path, _)| path).collect(), None)
    }

    /// `files` are those that `proposal`, which has just landed, wrote or affected.
    pub(super) fn audit_landing(
        &mut self,
        proposal: &Proposal,
        files: impl Iterator<Item = RepoPath>,
    ) -> Result<()> {
        if self.colony.rules().next().is_none() {
            return Ok(());
        }
        let (mut files, commit) = (Vec::from_iter(files), self.colony.tip().ok().map(|tip| tip.commit));
        files.sort_unstable();
        files.dedup();
        self.audit(
            files,
            Some(&Ending::Done { proposal: proposal.id, agent: proposal.agent.clone(), commit }),
        )
    }

    fn audit(&mut self, files: Vec<RepoPath>, ending: Option<&Ending>) -> Result<()> {
        let rules: Vec<_> = self.colony.rules().cloned().collect();
        let audits = audit(self.objects(), self.code, self.code.tree(), &rules, &files)?;
        self.record_all(self.colony.follow_audits(audits, ending, self.now))
    }
}
