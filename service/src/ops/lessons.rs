//! The lessons that agents have left, and a person's word on them.

use colony::{Lesson, Problem, ProposalId, Right};

use super::Access;

impl Access {
    /// Newest first. Those who cannot decide on lessons see only the active ones.
    pub async fn lessons(&self) -> Result<Vec<Lesson>, Problem> {
        self.in_cycle(Right::Read, |cycle, caller| {
            let is_shown = |lesson: &&Lesson| lesson.active || caller.role.has(Right::Decide);
            Ok(cycle.colony().lessons().filter(is_shown).cloned().collect())
        })
        .await
    }

    pub async fn judge_lesson(&self, id: ProposalId, is_approved: bool) -> Result<(), Problem> {
        self.in_cycle(Right::Decide, move |cycle, caller| {
            Ok(cycle.record(cycle.colony().judge_lesson(caller, id, is_approved)?)?)
        })
        .await
    }
}
