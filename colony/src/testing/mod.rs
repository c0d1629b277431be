//! What a colony knows of its tests, and how far `certified` may move.

mod red;
mod run;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use config::{TestPolicy, limits};
use jiff::Timestamp;
pub use red::{Culprit, Diagnosis, Red};
pub use run::{Failure, Roster, Run, RunKind, RunResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::members::push_bounded;
use crate::{AgentName, Caller, Colony, Event, Problem, Right, TrunkPoint, text};

/// The branch that only ever names a commit on which the tests have passed.
pub const CERTIFIED: &str = "refs/heads/certified";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Testing {
    pub certified: Option<TrunkPoint>,
    /// The newest commit on which the tests, as they are now set, have had a result.
    pub tested: Option<TrunkPoint>,
    /// The newest on which they passed, and which ran there.
    pub green: Option<TrunkPoint>,
    pub roster: Arc<Roster>,
    pub red: Option<Arc<Red>>,
    /// Oldest first.
    pub runs: VecDeque<Arc<Run>>,
    /// How often each test has failed and then passed.
    pub flaky: BTreeMap<String, u32>,
    /// By position, what is known of the commits ahead of `certified`, while outside CI is required.
    pub checked: BTreeMap<u64, Checked>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub at: TrunkPoint,
    /// Whether the colony's own tests passed.
    pub own: Option<bool>,
    pub outside: BTreeMap<String, OutsideResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutsideResult {
    pub name: String,
    pub passed: bool,
    pub url: Option<String>,
    pub by: AgentName,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TestEvent {
    Ran(Arc<Run>),
    /// It failed in one run, and passed in another of the same tree.
    Flaked(String),
    /// Trunk was red, and the colony no longer runs tests.
    CalledOff,
    /// With the roster, if that has changed.
    Green {
        at: TrunkPoint,
        roster: Option<Arc<Roster>>,
    },
    Red(Arc<Red>),
    /// The first red landing is after `good`, and no later than `bad`. With nothing, the search is given up.
    Narrowed(Option<(TrunkPoint, TrunkPoint)>),
    Found(Culprit),
    /// The colony's own result for a commit behind the newest.
    Confirmed {
        at: TrunkPoint,
        passed: bool,
    },
    Reported {
        at: TrunkPoint,
        result: OutsideResult,
    },
    Certified(TrunkPoint),
    /// The tip is to be tested again. With `accepts`, whatever tests run then are all that there should be.
    Reset {
        accepts: bool,
        by: AgentName,
    },
}

impl Testing {
    pub(crate) fn apply(&mut self, policy: &TestPolicy, event: &TestEvent) {
        match event {
            TestEvent::Ran(run) => {
                push_bounded(&mut self.runs, run.clone(), limits::RUNS_KEPT);
                // Any reader sees these names, so none comes from work that has not landed.
                run.flaky.iter().filter(|_| run.proposals.is_empty()).for_each(|name| self.count_flake(name));
            }
            TestEvent::Flaked(name) => self.count_flake(name),
            TestEvent::CalledOff => self.red = None,
            TestEvent::Green { at, roster } => {
                (self.tested, self.green, self.red) = (Some(*at), Some(*at), None);
                self.roster = roster.clone().unwrap_or_else(|| self.roster.clone());
                self.note(policy, *at, |checked| checked.own = Some(true));
            }
            TestEvent::Red(red) => {
                (self.tested, self.red) = (Some(red.at), Some(red.clone()));
                self.note(policy, red.at, |checked| checked.own = Some(false));
            }
            TestEvent::Narrowed(search) => {
                self.red.iter_mut().for_each(|red| Arc::make_mut(red).search = *search)
            }
            TestEvent::Found(culprit) => self
                .red
                .iter_mut()
                .map(Arc::make_mut)
                .for_each(|red| (red.search, red.first_bad) = (None, Some(culprit.clone()))),
            TestEvent::Confirmed { at, passed } => {
                self.note(policy, *at, |checked| checked.own = Some(*passed))
            }
            TestEvent::Reported { at, result } => self.note(policy, *at, |checked| {
                drop(checked.outside.insert(result.name.clone(), result.clone()))
            }),
            TestEvent::Certified(at) => {
                self.certified = Some(*at);
                self.checked.retain(|position, _| *position > at.position);
            }
            TestEvent::Reset { accepts: false, .. } => self.tested = None,
            TestEvent::Reset { accepts: true, .. } => self.forget_which_ran(),
        }
    }

    /// What other tests found says nothing about these.
    pub(crate) fn start_afresh(&mut self) {
        self.forget_which_ran();
        self.green = None;
        self.checked.values_mut().for_each(|checked| checked.own = None);
        self.red.iter_mut().for_each(|red| Arc::make_mut(red).search = None);
    }

    fn count_flake(&mut self, name: &str) {
        if self.flaky.len() < limits::RUNS_KEPT || self.flaky.contains_key(name) {
            *self.flaky.entry(name.into()).or_default() += 1;
        }
    }

    fn forget_which_ran(&mut self) {
        (self.tested, self.roster) = Default::default();
        self.red.iter_mut().for_each(|red| Arc::make_mut(red).failures.clear());
    }

    fn note(&mut self, policy: &TestPolicy, at: TrunkPoint, change: impl FnOnce(&mut Checked)) {
        if policy.required_checks.is_empty() || !self.is_ahead(at) {
            return;
        }
        change(self.checked.entry(at.position).or_insert(Checked {
            at,
            own: None,
            outside: BTreeMap::new(),
        }));
        // Outside CI may lag far behind, so those that it has spoken of are the last to go.
        if self.checked.len() > limits::CHECKED_COMMITS {
            let first = self
                .checked
                .iter()
                .min_by_key(|(position, it)| (!it.outside.is_empty(), **position))
                .map(|(position, _)| *position);
            first.map(|position| self.checked.remove(&position));
        }
    }

    fn is_ahead(&self, at: TrunkPoint) -> bool {
        self.certified.is_none_or(|certified| at.position > certified.position)
    }
}

impl Colony {
    /// Moves `certified` to the newest commit that has passed all that it must, if there is one ahead of it.
    pub fn certify(&self) -> Option<Event> {
        let (testing, policy) = (&self.testing, &self.policy.tests);
        let best = if policy.required_checks.is_empty() {
            testing.green.filter(|_| policy.runs_tests())
        } else {
            self.passed_outside()
                .find(|checked| !policy.runs_tests() || checked.own == Some(true))
                .map(|checked| checked.at)
        };
        best.filter(|at| testing.is_ahead(*at)).map(|at| TestEvent::Certified(at).into())
    }

    /// A commit behind the tip that lacks only the colony's own result.
    pub fn awaiting_own_result(&self) -> Option<TrunkPoint> {
        let is_passed_over = |checked: &&Checked| {
            self.testing.tested.is_some_and(|tested| checked.at.position < tested.position)
        };
        self.passed_outside()
            .filter(is_passed_over)
            .find(|checked| checked.own.is_none())
            .map(|checked| checked.at)
    }

    pub fn report_result(
        &self,
        caller: &Caller,
        at: TrunkPoint,
        name: &str,
        passed: bool,
        url: Option<&str>,
    ) -> Result<Event, Problem> {
        caller.require(Right::Decide)?;
        let required = &self.policy.tests.required_checks;
        if !required.iter().any(|known| known == name) {
            return Err(Problem::validation(format!(
                "{:?} is not among tests.required_checks, {required:?}",
                text::line(name)
            ))
            .then("have an owner add it with `ft policy --set`"));
        }
        let result =
            OutsideResult { name: name.into(), passed, url: url.map(text::line), by: caller.name.clone() };
        Ok(TestEvent::Reported { at, result }.into())
    }

    /// When [`Red::holds_back`] will stop being true of anything.
    pub fn brake_ends(&self, now: Timestamp) -> Option<Timestamp> {
        let ends = self.testing.red.as_ref()?.since + limits::BRAKE;
        (self.policy.tests.brake && self.policy.tests.runs_files() && now < ends).then_some(ends)
    }

    /// Newest first.
    fn passed_outside(&self) -> impl Iterator<Item = &Checked> {
        let required = &self.policy.tests.required_checks;
        let has_passed = move |checked: &&Checked| {
            required.iter().all(|name| checked.outside.get(name).is_some_and(|result| result.passed))
        };
        self.testing.checked.values().rev().filter(has_passed)
    }
}

impl From<TestEvent> for Event {
    fn from(event: TestEvent) -> Self {
        Self::Tested(event)
    }
}
