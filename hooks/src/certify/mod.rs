//! Runs a colony's tests on a tree, and says what that shows. It takes as long as the tests do, so it is
//! done beside the colony's loop, from a [`Job`] that holds all that it needs.

mod diagnosis;
mod junit;
mod lost;
mod session;
mod setup;
mod workshop;

use std::sync::Arc;
use std::time::Duration;

use codemap::CodeMap;
use colony::{AgentName, Colony, Diagnosis, Failure, ProposalId, Roster, Run, RunId, RunKind, TrunkPoint};
use config::Policy;
use githost::{IdMap, Object, ObjectId, Objects, RepoPath};
use jiff::Timestamp;
use sandbox::Finished;
use session::Session;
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
    /// Trunk's tree, unless there is no time for a setup. Only what a setup leaves on that serves other runs.
    pub setup_on: Option<ObjectId>,
    /// Whether `tree` gets a setup of its own if its inputs are not trunk's.
    pub is_approved: bool,
}

/// Where tests are run.
pub trait Tester: Sync {
    fn test(&self, request: Request<'_>) -> Result<Finished, Obstacle>;
}

/// Why the command was not run.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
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
        let layered = Layered(self.candidate.as_ref().map(|candidate| &*candidate.objects), sources.objects);
        Session::new(self, tester, Sources { objects: &layered, ..sources }).run(now)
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
