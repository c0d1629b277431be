//! Runs a colony's tests on a tree, and says what that shows. It takes as long as the tests do, so it is
//! done beside the colony's loop, from a [`Job`] that holds all that it needs.

mod diagnosis;
mod junit;
mod lost;
mod setup;
mod workshop;

use std::sync::Arc;
use std::time::{Duration, Instant};

use codemap::CodeMap;
use colony::{
    AgentName, Colony, Diagnosis, Failure, ProposalId, Roster, Run, RunId, RunKind, RunResult, TrunkPoint,
};
use config::{Policy, limits};
use githost::{IdMap, Object, ObjectId, Objects, RepoPath};
use jiff::Timestamp;
use junit::Cases;
use sandbox::{Bound, Ending, Finished};
pub use workshop::{Workshop, bounds};

use crate::History;

#[derive(Clone)]
pub struct Job {
    pub id: RunId,
    pub kind: RunKind,
    pub policy: Arc<Policy>,
    module: Option<ObjectId>,
    /// The commit to test, or on which `candidate` would land.
    pub trunk: TrunkPoint,
    /// Test the commit that stands so many landings behind that one instead.
    pub steps_back: u64,
    pub candidate: Option<Candidate>,
    /// Nothing stands for all.
    pub files: Vec<RepoPath>,
    /// The last green commit and what ran there, and what has failed since.
    green: Option<TrunkPoint>,
    roster: Arc<Roster>,
    failing: Vec<Failure>,
}

/// A tree that is not on trunk.
#[derive(Clone)]
pub struct Candidate {
    pub tree: ObjectId,
    /// Those of its objects that are stored nowhere.
    pub objects: Arc<IdMap<Object>>,
    pub proposals: Vec<(ProposalId, AgentName)>,
}

/// What a job has found.
pub struct Tried {
    pub run: Arc<Run>,
    pub log: Vec<u8>,
    /// What it was made under.
    pub policy: Arc<Policy>,
    pub module: Option<ObjectId>,
    /// The commit that was tested, or on which the candidate was.
    pub at: TrunkPoint,
    pub tree: ObjectId,
    pub roster: Roster,
    pub diagnosis: Diagnosis,
}

/// One run of the command.
pub struct Request<'a> {
    pub policy: &'a Policy,
    pub module: Option<ObjectId>,
    pub objects: &'a dyn Objects,
    pub tree: ObjectId,
    pub files: &'a [RepoPath],
    pub time: Duration,
    /// The tree on which the setup may be run, if what it leaves is not at hand. That serves only if the
    /// two trees have the same inputs.
    pub setup_on: Option<ObjectId>,
}

/// Where tests are run.
pub trait Tester: Sync {
    fn test(&self, request: Request<'_>) -> Result<Finished, Obstacle>;
}

/// Why the command was not run.
#[derive(Clone)]
pub struct Obstacle {
    pub cause: String,
    pub log: Vec<u8>,
    /// Whether it was the setup that failed.
    pub is_setup: bool,
}

/// What a job reads from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub objects: &'a dyn Objects,
    pub history: &'a dyn History,
    /// Of some recent tip.
    pub code: &'a CodeMap,
}

/// One run, read.
struct Attempt {
    is_green: bool,

    ending: Ending,
    summary: String,
    cases: Cases,
}

struct Session<'a> {
    job: &'a Job,
    tester: &'a dyn Tester,
    sources: Sources<'a>,
    trunk_tree: ObjectId,
    log: Vec<u8>,
    flaky: Vec<String>,
}

impl Job {
    /// All the tests, on `trunk`.
    pub fn new(id: RunId, kind: RunKind, colony: &Colony, trunk: TrunkPoint) -> Self {
        let (testing, policy) = (&colony.testing, colony.policy.clone());
        let module = colony.module(&policy.tests.module, None).ok().map(|module| module.blob);
        let failing = testing.red.as_ref().map(|red| red.failures.clone()).unwrap_or_default();
        Self {
            id,
            kind,
            policy,
            module,
            trunk,
            steps_back: 0,
            candidate: None,
            files: Vec::new(),
            green: testing.green,
            roster: testing.roster.clone(),
            failing,
        }
    }

    pub fn perform(&self, tester: &dyn Tester, sources: Sources<'_>, now: Timestamp) -> Tried {
        let started = Instant::now();
        let layered = Layered(self.candidate.as_ref().map(|candidate| &*candidate.objects), sources.objects);
        let sources = Sources { objects: &layered, ..sources };
        let mut session = Session {
            job: self,
            tester,
            sources,
            trunk_tree: ObjectId::EMPTY_TREE,
            log: Vec::new(),
            flaky: Vec::new(),
        };
        let mut at = self.trunk;
        let found = session.locate(&mut at).map_err(Obstacle::from).and_then(|()| session.judge(at));
        let Found { result, summary, mut failures, roster, diagnosis } = found.unwrap_or_else(|obstacle| {
            session.log.extend(obstacle.log);
            Found::new(RunResult::Error, obstacle.cause)
        });
        failures.truncate(limits::NAMED_TESTS);
        session.flaky.truncate(limits::NAMED_TESTS);
        let run = Run {
            id: self.id,
            kind: self.kind,
            result,
            summary: colony::text::line(&summary),
            commit: at.commit,
            proposals: self
                .candidate
                .as_ref()
                .map(|candidate| candidate.proposals.clone())
                .unwrap_or_default(),
            files: self.files.clone(),
            failures,
            flaky: std::mem::take(&mut session.flaky),
            started_at: now,
            milliseconds: started.elapsed().as_millis() as u64,
        };
        Tried {
            run: Arc::new(run),
            tree: session.tree(),
            log: session.log,
            policy: self.policy.clone(),
            module: self.module,
            at,
            roster,
            diagnosis,
        }
    }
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

impl Session<'_> {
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
            RunKind::Brake => Ok(Found::of(self.attempt(tree, &job.files)?)),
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
        Ok(Found { failures: lost, ..Found::new(RunResult::Lost, "tests that ran before did not run") })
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
        } else if attempt.ending == Ending::Exceeded(Bound::Time) {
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
            RunKind::Review => (policy.tests.seconds.into(), Some(self.trunk_tree)),
            _ => (policy.tests.seconds.into(), Some(tree)),
        };
        let request = Request {
            policy,
            module: *module,
            objects: self.sources.objects,
            tree,
            files,
            time: Duration::from_secs_f64(seconds),
            setup_on,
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
                format!("{} of {} tests failed", cases.failures.len(), cases.count())
            }
            (Ok(cases), Ending::Exited(0)) if cases.count() > 0 => format!("{} tests passed", cases.count()),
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
fn describe(ending: Ending, time_key: &str) -> String {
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

impl Obstacle {
    pub fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), log: Vec::new(), is_setup: false }
    }
}

impl From<githost::Error> for Obstacle {
    fn from(error: githost::Error) -> Self {
        Self::new(error.report())
    }
}

impl From<sandbox::Error> for Obstacle {
    fn from(error: sandbox::Error) -> Self {
        Self::new(error)
    }
}

/// Objects in memory, over a store.
pub(crate) struct Layered<'a>(pub Option<&'a IdMap<Object>>, pub &'a dyn Objects);

impl Objects for Layered<'_> {
    fn find(&self, id: ObjectId) -> githost::Result<Option<Object>> {
        self.0
            .and_then(|objects| objects.get(&id))
            .map_or_else(|| self.1.find(id), |object| Ok(Some(object.clone())))
    }

    fn size_of(&self, id: ObjectId) -> githost::Result<u64> {
        self.0
            .and_then(|objects| objects.get(&id))
            .map_or_else(|| self.1.size_of(id), |object| Ok(object.data.len() as u64))
    }
}
