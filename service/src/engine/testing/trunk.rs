//! Certifies the newest tip, and when that is red, looks for the landing that made it so.

use colony::{AgentName, Colony, Culprit, Outcome, ReviewEvent, RunKind, RunResult, TestEvent, TrunkPoint};
use config::limits;
use githost::{Objects, Result, tree};
use hooks::History;
use hooks::certify::Tried;
use jiff::{SignedDuration, Timestamp};

use crate::engine::Cycle;

pub struct Pause {
    since: Timestamp,
    at: TrunkPoint,
    /// How many runs of that commit have said nothing.
    tries: u32,
}

impl Pause {
    pub fn end(&self, colony: &Colony) -> Timestamp {
        const AFTER_A_LANDING: SignedDuration = SignedDuration::from_secs(2);
        const MOST_PAUSES: u32 = 60;
        match colony.tip() {
            Ok(tip) if tip != self.at => self.since + AFTER_A_LANDING,
            _ => self.since + limits::RETEST_PAUSE * self.tries.pow(2).min(MOST_PAUSES),
        }
    }
}

impl Cycle<'_> {
    pub(super) fn tend_trunk(&mut self) -> Result<()> {
        let Some(tip) = self.colony.trunk.as_ref().map(|trunk| trunk.tip) else { return Ok(()) };
        self.record_all(self.colony.certify())?;
        if !self.colony.policy.tests.runs_tests() {
            return self.record_all(self.colony.call_off_repair());
        }
        let is_paused = self.tests.pause.as_ref().is_some_and(|pause| self.now < pause.end(self.colony));
        // Outside CI's commit goes first, or on a busy trunk it would never have its turn.
        let wanted =
            self.colony.awaiting_own_result().or((self.colony.testing.tested != Some(tip)).then_some(tip));
        if let Some(at) = wanted.filter(|_| !is_paused && self.tests.count(RunKind::Certify) == 0) {
            self.tests.job(RunKind::Certify, self.colony, at);
        }

        let Some((red, (good, bad))) =
            self.colony.testing.red.clone().and_then(|red| Some((red.clone(), red.search?)))
        else {
            return Ok(());
        };
        // What has changed may be outside the repository, so the last green commit is tried again before any blame.
        if bad.position - good.position <= 1 && self.colony.testing.green != Some(good) {
            return self.blame(bad);
        } else if self.tests.count(RunKind::Bisect) == 0 {
            let job = self.tests.job(RunKind::Bisect, self.colony, bad);
            job.steps_back = (bad.position - good.position).div_ceil(2);
            job.files = if job.policy.tests.runs_files() { red.files() } else { Vec::new() };
        }
        Ok(())
    }

    pub(super) fn judge_trunk(&mut self, Tried { run, at, roster, diagnosis, .. }: Tried) -> Result<()> {
        let is_behind = self.colony.testing.tested.is_some_and(|tested| at.position < tested.position);
        if matches!(run.result, RunResult::Error | RunResult::Inconclusive) && !is_behind {
            let tries =
                1 + self.tests.pause.as_ref().filter(|pause| pause.at == at).map_or(0, |pause| pause.tries);
            self.tests.pause = Some(Pause { since: self.now, at, tries });
            return Ok(());
        }
        self.tests.pause = None;
        let passed = run.result == RunResult::Passed;
        let events = match () {
            () if is_behind => vec![TestEvent::Confirmed { at, passed }.into()],
            () if passed => self.colony.found_green(at, roster, self.landing_of(at)?.as_ref()),
            () => self.colony.found_red(at, &run, diagnosis, self.now),
        };
        self.record_all(events)
    }

    pub(super) fn narrow(&mut self, Tried { run, at, .. }: &Tried) -> Result<()> {
        let search = self.colony.testing.red.as_ref().and_then(|red| red.search);
        let Some((good, bad)) =
            search.filter(|(good, bad)| (good.position..bad.position).contains(&at.position))
        else {
            return Ok(());
        };
        if *at == good && run.result == RunResult::Passed {
            return self.blame(bad);
        }
        self.record(
            TestEvent::Narrowed(match run.result {
                RunResult::Passed => Some((*at, bad)),
                RunResult::Failed if *at != good => Some((good, *at)),
                _ => None,
            })
            .into(),
        )
    }

    fn blame(&mut self, at: TrunkPoint) -> Result<()> {
        let Some(landing) = self.landing_of(at)? else {
            return self.record(TestEvent::Narrowed(None).into());
        };
        let (id, is_own) = (landing.proposal, landing.agent == AgentName::host());
        let writes = tree::changes_in(self.objects(), at.commit)?;
        let paths = writes.into_iter().map(|write| write.path).collect();
        self.record(ReviewEvent::Revoked { paths, why: format!("the tests first failed with {id}") }.into())?;
        self.record_all(self.colony.found_first_bad(Culprit::from(landing)))?;
        if self.colony.policy.tests.auto_revert && !is_own {
            // One that no longer applies comes back like any change, and the repair stays open.
            let _ = self.revert(&AgentName::host(), id, "The tests first failed with it.");
        }
        Ok(())
    }

    fn landing_of(&self, at: TrunkPoint) -> Result<Option<Outcome>> {
        let commit = self.objects().commit(at.commit)?;
        let proposal = hooks::message::proposal_of(commit.message()).filter(|_| at.position > 0);
        proposal.map_or(Ok(None), |id| self.index.outcome(id))
    }
}
