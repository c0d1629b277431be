//! Lessons: one-line facts that agents leave with a change, and that reach later agents once it has proven sound.

use std::collections::{BTreeMap, BTreeSet};

use config::limits;
use githost::{ObjectId, RepoPath};
use notes::ModelKnown;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AgentName, Area, Caller, Colony, Event, Landing, Problem, Proposal, ProposalId, Right, TestEvent,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lesson {
    /// The landing that it came with, which also names it.
    pub proposal_id: ProposalId,
    pub commit: ObjectId,
    pub position: u64,
    pub text: String,
    pub agent: AgentName,
    pub model: Option<String>,
    pub model_known: ModelKnown,
    /// The files of that landing which no later one has changed.
    pub files: Vec<RepoPath>,
    /// Whether agents are shown it.
    pub active: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lessons {
    all: BTreeMap<ProposalId, Lesson>,
    by_file: BTreeSet<(RepoPath, ProposalId)>,
}

impl Lessons {
    pub fn landed(&mut self, proposal: &Proposal, landing: &Landing) {
        for path in landing.paths.iter().take_while(|_| !self.all.is_empty()).collect::<Vec<_>>() {
            let on_path = (path.clone(), ProposalId(0))..=(path.clone(), ProposalId(u64::MAX));
            for (_, id) in self.by_file.extract_if(on_path, |_| true) {
                self.all.get_mut(&id).into_iter().for_each(|lesson| lesson.files.retain(|file| file != path));
                if self.all.get(&id).is_some_and(|lesson| lesson.files.is_empty()) {
                    self.all.remove(&id);
                }
            }
        }
        landing.reverts.into_iter().for_each(|undone| self.remove(undone));

        let Some(text) = proposal.lesson.clone() else { return };
        let files: Vec<_> = landing.paths.iter().take(limits::LESSON_FILES).cloned().collect();
        self.by_file.extend(files.iter().map(|file| (file.clone(), proposal.id)));
        let lesson = Lesson {
            proposal_id: proposal.id,
            commit: landing.commit.1,
            position: landing.position,
            text,
            agent: proposal.agent.clone(),
            model: proposal.model.clone(),
            model_known: proposal.model_known(),
            files,
            active: false,
        };
        self.all.insert(proposal.id, lesson);
        if self.all.len() > limits::LESSONS {
            // The oldest goes, of whichever kind has more than its half.
            let is_active = 2 * self.all.values().filter(|it| it.active).count() > limits::LESSONS;
            let oldest = self.all.values().find(|it| it.active == is_active).map(|it| it.proposal_id);
            oldest.into_iter().for_each(|id| self.remove(id));
        }
    }

    pub fn tested(&mut self, event: &TestEvent) {
        match event {
            TestEvent::Certified(at) => {
                self.all.values_mut().for_each(|lesson| lesson.active |= lesson.position <= at.position)
            }
            TestEvent::Red(red) => red.diagnosis.culprits.iter().for_each(|it| self.remove(it.proposal_id)),
            TestEvent::Found(culprit) => self.remove(culprit.proposal_id),
            _ => {}
        }
    }

    pub fn judged(&mut self, id: ProposalId, is_approved: bool) {
        match self.all.get_mut(&id) {
            Some(lesson) if is_approved => lesson.active = true,
            _ => self.remove(id),
        }
    }

    fn remove(&mut self, id: ProposalId) {
        for file in self.all.remove(&id).into_iter().flat_map(|lesson| lesson.files) {
            self.by_file.remove(&(file, id));
        }
    }
}

impl Colony {
    /// Newest first.
    pub fn lessons(&self) -> impl Iterator<Item = &Lesson> {
        self.lessons.all.values().rev()
    }

    /// The active lessons for work on `footprint`: those on its files, then those from beside them, then the newest.
    pub fn guide(&self, footprint: &[Area]) -> Vec<Lesson> {
        let distance = |file: &RepoPath| match () {
            () if footprint.iter().any(|area| area.covers(file)) => 0,
            () if footprint.iter().any(|area| area.root().parent() == file.parent()) => 1,
            () => 2,
        };
        let mut active: Vec<_> =
            self.lessons().filter(|it| it.active && self.policy.agents.lessons).collect();
        active.sort_by_cached_key(|lesson| lesson.files.iter().map(distance).min());
        active.into_iter().take(limits::GUIDE_LESSONS).cloned().collect()
    }

    pub fn judge_lesson(&self, caller: &Caller, id: ProposalId, is_approved: bool) -> Result<Event, Problem> {
        caller.require(Right::Decide)?;
        if !self.lessons.all.contains_key(&id) {
            return Err(Problem::not_found(format!("{id} has left no lesson, or that has been dropped"))
                .then("see `ft lesson list`"));
        }
        Ok(Event::LessonJudged { lesson: id, is_approved, by: caller.name.clone() })
    }
}
