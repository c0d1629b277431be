//! Decides which tests to run, and takes in what they find. Whoever drives the engine runs the jobs.

mod gate;
mod trials;
mod trunk;

use std::collections::{BTreeMap, VecDeque};

use colony::{Colony, Problem, ProposalId, RunId, RunKind, Stage, TestEvent};
use githost::Result;
use hooks::Stop;
use hooks::certify::{Job, Tried};
use jiff::Timestamp;
pub(super) use trials::Clearance;

use super::Cycle;

/// Never stored. After a restart, whatever was under way is asked for again.
#[derive(Default)]
pub(super) struct Tests {
    pub jobs: Vec<Job>,
    pub running: BTreeMap<RunId, RunKind>,
    last_run: RunId,
    /// The changes that wait for a person, and have no result yet.
    previews: VecDeque<ProposalId>,
    trials: trials::Trials,
    gate: gate::Gate,
    /// After a run of trunk that said nothing.
    pause: Option<trunk::Pause>,
}

impl Tests {
    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn of(colony: &Colony) -> Self {
        let untested = colony
            .undecided()
            .filter(|open| matches!(open.stage, Stage::Waiting(_)) && open.tested.is_none());
        let last_run = colony.testing.runs.iter().map(|run| run.id).max().unwrap_or_default();
        Self { last_run, previews: untested.map(|open| open.proposal.id).collect(), ..Self::default() }
    }

    /// When there will be something to do, even if nothing happens.
    pub fn next_deadline(&self, colony: &Colony, now: Timestamp) -> Option<Timestamp> {
        let brake = colony.brake_ends(now).filter(|_| self.trials.is_braking());
        let pauses = [self.pause.as_ref().map(|pause| pause.end(colony)), self.gate.paused_until];
        pauses.into_iter().flatten().filter(|end| *end > now).chain(brake).min()
    }

    pub fn want_preview(&mut self, id: ProposalId) {
        self.previews.push_back(id);
    }

    /// Has whatever could not be run tried again at once.
    pub fn resume(&mut self) {
        (self.pause, self.gate.paused_until) = (None, None);
        self.gate.forget();
    }

    fn job(&mut self, kind: RunKind, colony: &Colony, trunk: colony::TrunkPoint) -> &mut Job {
        self.last_run.0 += 1;
        self.running.insert(self.last_run, kind);
        self.jobs.push_mut(Job::new(self.last_run, kind, colony, trunk))
    }

    fn count(&self, kind: RunKind) -> usize {
        self.running.values().filter(|running| **running == kind).count()
    }
}

impl Cycle<'_> {
    /// Takes in what a job has found.
    pub fn finish_job(&mut self, tried: Tried) -> Result<()> {
        self.tests.running.remove(&tried.run.id);
        self.record(TestEvent::Ran(tried.run.clone()).into())?;
        let is_current = tried.policy.tests.runs_the_same_as(&self.colony.policy.tests)
            && tried.module
                == self.colony.module(&self.colony.policy.tests.module, None).ok().map(|module| module.blob);
        match tried.run.kind {
            RunKind::Quick | RunKind::Reads | RunKind::Brake => self.finish_trial(tried, is_current),
            RunKind::Certify if is_current => self.judge_trunk(tried)?,
            RunKind::Bisect if is_current => self.narrow(&tried)?,
            RunKind::Gate if is_current => self.tests.gate.take_in(tried, self.now),
            _ => {}
        }
        Ok(())
    }

    /// The tests that are running or about to.
    pub fn running_tests(&self) -> &BTreeMap<RunId, RunKind> {
        &self.tests.running
    }

    /// Asks for a new result for a change that waits for a person.
    pub fn retest(&mut self, id: ProposalId) -> Result<(), Problem> {
        match self.inspect(&self.undecided(id)?.proposal, None) {
            Ok(Some(_)) => {}
            Ok(None) => return Err(Problem::conflict(format!("{id} would change nothing on trunk"))),
            Err(Stop::Returned(reason)) => {
                return Err(
                    Problem::conflict(format!("{id} could no longer land: {reason}")).then("return it")
                );
            }
            Err(Stop::Failed(error)) => return Err(error.into()),
        }
        self.tests.previews.retain(|known| *known != id);
        self.tests.previews.push_front(id);
        Ok(())
    }

    /// Starts what has become due, once the cycle's landings are made.
    pub(super) fn tend_tests(&mut self) -> Result<()> {
        self.tend_trunk()?;
        self.ease_brake();
        self.open_gate_if_off();
        if !self.colony.policy.tests.runs_tests() {
            // They are kept for when tests are set.
            while self.tests.previews.pop_front_if(|id| self.colony.proposal(*id).is_none()).is_some() {}
            return Ok(());
        }
        while self.tests.count(RunKind::Review) == 0
            && let Some(id) = self.tests.previews.pop_front()
        {
            let Some(open) = self.colony.proposal(id).filter(|open| matches!(open.stage, Stage::Waiting(_)))
            else {
                continue;
            };
            if let (Ok(Some(inspection)), Ok(tip)) = (self.inspect(&open.proposal, None), self.colony.tip()) {
                self.tests.job(RunKind::Review, self.colony, tip).candidate =
                    Some(inspection.candidate(&open.proposal));
            }
        }
        Ok(())
    }
}
