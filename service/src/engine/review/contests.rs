//! Decides each contest once it has closed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use colony::{Colony, Event, IntentId, Proposal, Stage, Verdict};
use githost::Result;
use hooks::Stop;
use hooks::review::{Ballot, Entry, Judging};
use jiff::Timestamp;
use models::{Answer, Failure};

use super::errands::{Errand, Purpose};
use crate::engine::Cycle;
use crate::engine::landing::stopped;

/// Never stored. After a restart, a contest that was being judged is judged again.
#[derive(Default)]
pub struct Contests {
    /// Those that may have entries.
    open: BTreeSet<IntentId>,
    /// Each with its number.
    judging: BTreeMap<IntentId, (u64, Judging)>,
    last: u64,
}

impl Contests {
    pub fn of(colony: &Colony) -> Self {
        let entered = colony.undecided().filter(|open| open.stage == Stage::Entered);
        let open = entered.filter_map(|open| colony.contest_of(open.proposal.intent.id)).collect();
        Self { open, ..Self::default() }
    }

    pub fn next_deadline(&self, colony: &Colony) -> Option<Timestamp> {
        self.unjudged().filter_map(|contest| colony.contest_closes(contest)).min()
    }

    fn unjudged(&self) -> impl Iterator<Item = IntentId> {
        self.open.iter().copied().filter(|contest| !self.judging.contains_key(contest))
    }
}

impl Cycle<'_> {
    /// One that could not land goes back at once, while its agent can still enter again.
    pub(super) fn enter(&mut self, contest: IntentId, proposal: &Arc<Proposal>) -> Result<()> {
        if self.entry(proposal)?.is_some() {
            self.record(Event::Entered(proposal.id))?;
            self.hearings.contests.open.insert(contest);
        }
        Ok(())
    }

    pub(super) fn tend_contests(&mut self) -> Result<()> {
        for contest in Vec::from_iter(self.hearings.contests.unjudged()) {
            match self.colony.contest_closes(contest) {
                None => drop(self.hearings.contests.open.remove(&contest)),
                Some(closes) if closes > self.now => {}
                Some(_) => self.open_judging(contest)?,
            }
        }
        Ok(())
    }

    pub(super) fn hear_judge(
        &mut self,
        contest: IntentId,
        number: u64,
        ballot: Ballot,
        answer: Result<Answer, Failure>,
    ) -> Result<()> {
        let current =
            self.hearings.contests.judging.get_mut(&contest).filter(|(current, _)| *current == number);
        if current.is_some_and(|(_, judging)| judging.hear(ballot, answer))
            && let Some((_, judging)) = self.hearings.contests.judging.remove(&contest)
        {
            self.judge(contest, judging)?;
        }
        Ok(())
    }

    fn open_judging(&mut self, contest: IntentId) -> Result<()> {
        let mut entries = Vec::new();
        for proposal in Vec::from_iter(self.colony.entries(contest).cloned()) {
            entries.extend(self.entry(&proposal)?);
        }
        if entries.is_empty() {
            return Ok(());
        }
        self.judge(contest, Judging::new(entries, &self.colony.policy, &self.hearings.models))
    }

    /// Holds the next match, or names the winner. If a finalist has been withdrawn or replaced, it all starts again.
    fn judge(&mut self, contest: IntentId, mut judging: Judging) -> Result<()> {
        if !judging
            .standing()
            .all(|finalist| self.colony.entries(contest).any(|it| Arc::ptr_eq(it, finalist)))
        {
            return Ok(());
        }
        let calls = judging.next_match();
        if calls.is_empty() {
            let (winner, record) = judging.finish();
            self.record_all(self.colony.award(contest, &winner, record))?;
            return self.review(winner.id);
        }
        self.hearings.contests.last += 1;
        let number = self.hearings.contests.last;
        for (ballot, model, prompt) in calls {
            self.hearings
                .errands
                .add(Errand { purpose: Purpose::Judge(number, ballot), model, intent: contest }, prompt);
        }
        self.hearings.contests.judging.insert(contest, (number, judging));
        Ok(())
    }

    /// `None` if it has been given a verdict instead.
    fn entry(&mut self, proposal: &Arc<Proposal>) -> Result<Option<Entry>> {
        let entry = |inspection| Entry::of(self.context(), proposal, &inspection).map_err(Stop::from);
        match self.inspect(proposal, None).and_then(|inspection| inspection.map(entry).transpose()) {
            Ok(Some(entry)) => return Ok(Some(entry)),
            Ok(None) => self.record(proposal.end(Verdict::Returned(colony::Reason::new(
                colony::Code::LostContest,
                "it changes nothing on trunk, so it cannot enter a contest",
            ))))?,
            Err(Stop::Failed(error)) if !matches!(error, githost::Error::Disk { .. }) => {
                let reason = colony::Reason::new(
                    colony::Code::Review,
                    format!("it could not be checked: {}", error.report()),
                );
                self.record(proposal.end(Verdict::Returned(reason)))?
            }
            Err(stop) => self.record(stopped(proposal, stop)?)?,
        }
        Ok(None)
    }
}
