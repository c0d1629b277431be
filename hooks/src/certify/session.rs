//! The runs that one job takes: retries, comparisons with trunk, and what they add up to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use colony::{Diagnosis, Failure, Roster, Run, RunKind, RunResult, TrunkPoint, text};
use config::limits;
use githost::{ObjectId, RepoPath};
use jiff::Timestamp;
use sandbox::{Bound, Ending, Finished};

use super::junit::{self, Cases};
use super::{Job, Obstacle, Request, Sources, Tester, Tried, diagnosis, lost, setup};

/// One run, read.
struct Attempt {
    is_green: bool,
    ending: Ending,
    summary: String,
    cases: Cases,
}

pub struct Session<'a> {
    job: &'a Job,
    tester: &'a dyn Tester,
    sources: Sources<'a>,
    trunk_tree: ObjectId,
    log: Vec<u8>,
    flaky: Vec<String>,
}

struct Found {
    result: RunResult,
    summary: String,
    failures: Vec<Failure>,
    roster: Roster,
    diagnosis: Diagnosis,
}

impl Found {
    fn new(result: RunResult, summary: impl Into<String>) -> Self {
        Self {
            result,
            summary: summary.into(),
            failures: Vec::new(),
            roster: Roster::new(),
            diagnosis: Diagnosis::default(),
        }
    }

    fn of(attempt: Attempt) -> Self {
        let result = if attempt.is_green { RunResult::Passed } else { RunResult::Failed };
        Self {
            roster: attempt.cases.roster(),
            failures: attempt.cases.failures,
            ..Self::new(result, attempt.summary)
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(job: &'a Job, tester: &'a dyn Tester, sources: Sources<'a>) -> Self {
        Self { job, tester, sources, trunk_tree: ObjectId::EMPTY_TREE, log: Vec::new(), flaky: Vec::new() }
    }

    pub fn run(mut self, now: Timestamp) -> Tried {
        let (job, started) = (self.job, Instant::now());
        let mut at = job.trunk;
        let found = self.locate(&mut at).map_err(Obstacle::from).and_then(|()| self.judge(at));
        let Found { result, summary, mut failures, roster, diagnosis } = found.unwrap_or_else(|obstacle| {
            self.log.extend(obstacle.log);
            Found::new(RunResult::Error, obstacle.cause)
        });
        failures.truncate(limits::NAMED_TESTS);
        self.flaky.truncate(limits::NAMED_TESTS);
        let run = Run {
            id: job.id,
            kind: job.kind,
            result,
            summary: text::line(&summary),
            commit: at.commit,
            proposals: job
                .candidate
                .as_ref()
                .map(|candidate| candidate.proposals.clone())
                .unwrap_or_default(),
            files: job.files.clone(),
            failures,
            flaky: std::mem::take(&mut self.flaky),
            started_at: now,
            milliseconds: started.elapsed().as_millis() as u64,
        };
        Tried {
            run: Arc::new(run),
            tree: self.tree(),
            log: self.log,
            policy: job.policy.clone(),
            module: job.module,
            at,
            roster,
            diagnosis,
        }
    }

    fn locate(&mut self, at: &mut TrunkPoint) -> githost::Result<()> {
        let mut commit = self.sources.objects.commit(at.commit)?;
        for _ in 0..self.job.steps_back {
            commit = self
                .sources
                .objects
                .commit(*commit.parents.first().ok_or(githost::Error::Missing(commit.id))?)?;
        }
        (*at, self.trunk_tree) =
            (TrunkPoint { commit: commit.id, position: at.position - self.job.steps_back }, commit.tree);
        Ok(())
    }

    fn tree(&self) -> ObjectId {
        self.job.candidate.as_ref().map_or(self.trunk_tree, |candidate| candidate.tree)
    }

    fn judge(&mut self, at: TrunkPoint) -> Result<Found, Obstacle> {
        let (job, tree) = (self.job, self.tree());
        match job.kind {
            RunKind::Certify => {
                let mut found = self.all_with_retries(job.policy.tests.retries)?;
                if matches!(found.result, RunResult::Failed | RunResult::Lost) {
                    found.diagnosis = diagnosis::diagnose(self.sources, &found.failures, job.green, at)?;
                }
                Ok(found)
            }
            // The gate makes its own second try, of only the change that it has narrowed a failure down to.
            RunKind::Gate => self.all_with_retries(0).or_else(|obstacle| {
                let inputs = |tree| setup::inputs(self.sources.objects, tree, &job.policy.tests);
                if obstacle.is_setup && inputs(tree)? != inputs(self.trunk_tree)? {
                    self.log.extend(obstacle.log);
                    return Ok(Found::new(RunResult::Failed, obstacle.cause));
                }
                Err(obstacle)
            }),
            RunKind::Review => self.all_with_retries(job.policy.tests.retries),
            RunKind::Bisect => self.bisect_step(),
            RunKind::Brake => {
                let mut attempt = self.attempt(tree, &job.files)?;
                attempt.is_green &= job.failing.iter().all(|test| attempt.cases.has_passed(test));
                Ok(Found::of(attempt))
            }
            RunKind::Quick | RunKind::Reads => self.against_trunk(),
        }
    }

    /// Only a whole run that passes is green. A test that fails in one run and passes in another is flaky.
    fn all_with_retries(&mut self, retries: u8) -> Result<Found, Obstacle> {
        let mut attempt = self.attempt(self.tree(), &[])?;
        for _ in 0..retries {
            if attempt.is_green || matches!(attempt.ending, Ending::Exceeded(_)) {
                break;
            }
            let (earlier, mut again) = (attempt, self.attempt(self.tree(), &[])?);
            let (passed_first, failed_twice) = std::mem::take(&mut again.cases.failures)
                .into_iter()
                .partition::<Vec<_>, _>(|it| earlier.cases.has_passed(it));
            let passed_later =
                earlier.cases.failures.iter().filter(|failure| again.cases.has_passed(failure));
            self.flaky.extend(passed_later.chain(&passed_first).map(ToString::to_string));
            if again.is_green && self.flaky.is_empty() {
                self.flaky.push("the test command".into());
            } else if failed_twice.is_empty() && !passed_first.is_empty() {
                return Ok(Found::new(RunResult::Inconclusive, "other tests failed in each run"));
            }
            again.cases.failures = failed_twice;
            attempt = again;
        }
        let lost = if attempt.is_green {
            lost::find(self.job, self.sources, self.tree(), &attempt.cases)?
        } else {
            Vec::new()
        };
        if lost.is_empty() {
            return Ok(Found::of(attempt));
        }
        Ok(Found {
            failures: lost,
            ..Found::new(
                RunResult::Lost,
                "tests that should have run did not (if that is meant, use `ft tests <colony> --accept`)",
            )
        })
    }

    /// A commit is bad if a test that fails now fails there.
    fn bisect_step(&mut self) -> Result<Found, Obstacle> {
        let (job, files) = (self.job, self.on_trunk(&self.job.files)?);
        if files.is_empty() && !job.files.is_empty() {
            return Ok(Found::new(RunResult::Passed, "the tests that fail were not there yet"));
        }
        let mut attempt = self.attempt(self.trunk_tree, &files)?;
        let is_sought = |failure: &Failure| {
            job.failing.iter().any(|sought| sought.is_of_same_test(failure)) || failure.name.is_empty()
        };
        if !job.failing.is_empty()
            && job.failing.iter().all(|sought| attempt.cases.has_passed(sought))
            && !attempt.cases.failures.iter().any(is_sought)
        {
            attempt.is_green = true;
        }
        Ok(Found::of(attempt))
    }

    /// A change is blamed only for a failure that repeats, and that trunk does not have.
    fn against_trunk(&mut self) -> Result<Found, Obstacle> {
        let (files, mut attempt) = (&self.job.files, self.attempt(self.tree(), &self.job.files)?);
        if attempt.is_green {
            return Ok(Found::of(attempt));
        } else if attempt.ending == Ending::Exceeded(Bound::Time)
            || (attempt.cases.count() == 0 && !attempt.cases.skipped.is_empty())
        {
            return Ok(Found::new(RunResult::Inconclusive, attempt.summary));
        }
        let old_files = self.on_trunk(files)?;
        if let Some(trunk) = (!old_files.is_empty())
            .then(|| self.attempt(self.trunk_tree, &old_files))
            .transpose()?
            .filter(|it| !it.is_green)
        {
            attempt.cases.failures.retain(|failure| trunk.cases.has_passed(failure));
            if attempt.cases.failures.is_empty() {
                return Ok(Found::new(RunResult::Inconclusive, "these tests fail on trunk too"));
            }
        }
        let again = self.attempt(self.tree(), files)?;
        if again.is_green
            || (!attempt.cases.failures.is_empty()
                && attempt.cases.failures.iter().all(|it| again.cases.has_passed(it)))
        {
            self.flaky.extend(attempt.cases.failures.iter().map(ToString::to_string));
            return Ok(Found::new(RunResult::Passed, "the tests passed when run again"));
        }
        Ok(Found::of(attempt))
    }

    fn on_trunk(&self, files: &[RepoPath]) -> githost::Result<Vec<RepoPath>> {
        let mut finder = githost::tree::Finder::new(self.sources.objects);
        files
            .iter()
            .filter_map(|file| {
                finder.lookup(self.trunk_tree, file).map(|found| found.map(|_| file.clone())).transpose()
            })
            .collect()
    }

    fn attempt(&mut self, tree: ObjectId, files: &[RepoPath]) -> Result<Attempt, Obstacle> {
        let Job { kind, policy, module, .. } = self.job;
        let (seconds, setup_on) = match kind {
            RunKind::Quick => (policy.tests.quick_seconds, None),
            _ => (policy.tests.seconds.into(), Some(self.trunk_tree)),
        };
        let request = Request {
            policy,
            module: *module,
            objects: self.sources.objects,
            tree,
            files,
            time: Duration::from_secs_f64(seconds),
            setup_on,
            is_approved: *kind != RunKind::Review,
        };
        let Finished { ending, log, reports } = self.tester.test(request)?;
        if !self.log.is_empty() {
            self.log.extend(if tree == self.tree() {
                &b"\n--- Again ---\n"[..]
            } else {
                b"\n--- On trunk ---\n"
            });
        }
        self.log.extend(log);
        let cases = reports.and_then(|reports| junit::read(self.sources.objects, tree, &reports));
        let summary = match (&cases, ending) {
            (Err(fault), Ending::Exited(_)) => format!("the test command ended, and {fault}"),
            (Ok(cases), Ending::Exited(_)) if !cases.failures.is_empty() => {
                format!("{} of {} failed", cases.failures.len(), text::counted(cases.count(), "test"))
            }
            (Ok(cases), Ending::Exited(0)) if cases.count() > 0 => {
                format!("{} passed", text::counted(cases.count(), "test"))
            }
            _ => format!(
                "the test command {}",
                describe(ending, if *kind == RunKind::Quick { "quick_seconds" } else { "seconds" })
            ),
        };
        let is_green =
            ending == Ending::Exited(0) && cases.as_ref().is_ok_and(|cases| cases.failures.is_empty());
        Ok(Attempt { is_green, ending, summary, cases: cases.unwrap_or_default() })
    }
}

/// How a command ended, as the rest of a sentence. `time_key` is the policy key that bounds its time.
pub fn describe(ending: Ending, time_key: &str) -> String {
    match ending {
        Ending::Exited(0) => "passed".into(),
        Ending::Exited(127) => {
            "exited with 127: a program was not found (see tests.mounts and tests.setup)".into()
        }
        Ending::Exited(code) => format!("exited with {code}"),
        Ending::Crashed => "crashed".into(),
        Ending::Exceeded(Bound::Time) => format!("ran out of time (tests.{time_key})"),
        Ending::Exceeded(Bound::Memory) => "ran out of memory (tests.memory_megabytes)".into(),
        Ending::Exceeded(Bound::Disk) => "filled its disk (tests.disk_megabytes)".into(),
        Ending::Exceeded(Bound::Processes) => "started too many processes (tests.processes)".into(),
        Ending::Exceeded(Bound::Output) => "printed too much (tests.output_megabytes)".into(),
    }
}
