//! The verdict, on git's own output.

use colony::{ColonyName, Outcome, Problem, Verdict, text};
use githost::RefName;
use githost::wire::{PushReport, RefResult, RefUpdate};

use super::push::Answers;
use crate::engine::Applied;
use crate::runner::Runner;

pub fn report(
    colony: &ColonyName,
    runner: &Runner,
    updates: &[RefUpdate],
    answers: Result<Answers, Problem>,
) -> PushReport {
    let mut writer =
        Report { colony, trunk: runner.front().trunk_ref.clone(), lines: Vec::new(), is_paused: false };
    let results = match answers {
        Err(problem) => vec![writer.refused(&problem); updates.len()],
        Ok(Answers { applied, is_paused, remarks }) => {
            writer.is_paused = is_paused;
            let results = applied.iter().map(|applied| writer.answer(applied)).collect();
            remarks.iter().for_each(|remark| writer.detail(remark));
            results
        }
    };
    if results.contains(&RefResult::Updated) && runner.repository.target_of(&writer.trunk).is_none() {
        writer.lines.push(format!(
            "trunk is {0}, and has no commits yet; to seed it: git push origin HEAD:{0}",
            writer.trunk
        ));
    }
    writer.lines.dedup();
    let message = writer.lines.iter().map(|line| format!("ft: {}\n", text::printable(line))).collect();
    PushReport { results, message }
}

struct Report<'a> {
    colony: &'a ColonyName,
    trunk: RefName,
    is_paused: bool,
    lines: Vec<String>,
}

impl Report<'_> {
    fn answer(&mut self, applied: &Result<Applied, Problem>) -> RefResult {
        match applied {
            Err(problem) => self.refused(problem),
            Ok(Applied::Set) => RefResult::Updated,
            Ok(Applied::Proposed { outcome, workspace, superseded, .. }) => {
                let result = self.verdict(outcome, workspace);
                if !superseded.is_empty() {
                    self.detail(&format!(
                        "this takes the place of {}",
                        text::listed(superseded.iter().map(|old| old.proposal))
                    ));
                }
                result
            }
            Ok(Applied::Workspace { name, is_draft: true, ended }) => {
                let trunk = self.trunk.branch_name().unwrap_or_default();
                self.lines.push(format!(
                    "saved a draft at {name}; to propose it: git push origin HEAD:refs/for/{trunk}"
                ));
                ended
                    .iter()
                    .for_each(|ended| self.detail(&format!("this takes the place of {}", ended.proposal)));
                RefResult::HeldAt(name.clone())
            }
            Ok(Applied::Workspace { name, ended, .. }) => {
                self.lines.push(ended.as_ref().map_or_else(
                    || format!("{name} is gone; no proposal waited there"),
                    |ended| format!("withdrew {}", ended.proposal),
                ));
                RefResult::Updated
            }
        }
    }

    fn verdict(&mut self, Outcome { proposal, verdict, .. }: &Outcome, workspace: &RefName) -> RefResult {
        let start = format!("{} {proposal}", verdict.status());
        self.lines.push(match verdict {
            Verdict::Landed(commit) => format!("{start} {commit}"),
            Verdict::Closed => format!("{start} it changes nothing on trunk"),
            Verdict::Pending if self.is_paused => {
                format!("{start} the colony is paused, and will take it up on resuming")
            }
            Verdict::Pending => format!("{start} push the same commit again to hear its verdict"),
            Verdict::Waiting(reason) | Verdict::Returned(reason) | Verdict::Rejected(reason) => {
                format!("{start} {reason}")
            }
        });
        match verdict {
            Verdict::Landed(_) | Verdict::Closed => RefResult::Joined(self.trunk.clone()),
            Verdict::Pending => RefResult::HeldAt(workspace.clone()),
            Verdict::Waiting(_) => {
                self.detail(&format!("a reviewer sees it with: ft review {} --show {proposal}", self.colony));
                RefResult::HeldAt(workspace.clone())
            }
            Verdict::Returned(reason) | Verdict::Rejected(reason) => {
                self.detail(&reason.detail);
                RefResult::Refused(start)
            }
        }
    }

    fn refused(&mut self, problem: &Problem) -> RefResult {
        self.lines.push(format!("refused: {}", text::line(&problem.to_string())));
        RefResult::Refused(text::line(&problem.message))
    }

    /// Indented, so that no quoted text can pass for a verdict.
    fn detail(&mut self, text: &str) {
        self.lines.extend(text.lines().map(|line| format!("  {line}")));
    }
}
