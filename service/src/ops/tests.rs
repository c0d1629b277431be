//! Test results, outside CI, and reverts.

use std::collections::BTreeMap;
use std::sync::Arc;

use colony::{
    Caller, Colony, Culprit, Dated, IntentId, OutsideResult, Problem, ProposalId, Right, Run, RunId, RunKind,
    Stage, TestEvent, TrunkPoint,
};
use config::limits;
use githost::{ObjectId, Objects};
use hooks::History;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Standing};
use crate::engine::Cycle;
use crate::runner::Awaited;

/// How trunk stands with its tests.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// `off`, `untested`, `green`, `red`, or `error` if the last run of trunk said nothing.
    pub state: String,
    /// What the last run of trunk found.
    pub summary: Option<String>,
    pub certified: Option<ObjectId>,
    /// How many landings trunk is ahead of that.
    pub uncertified: u64,
    pub repair: Option<IntentId>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestsView {
    #[serde(flatten)]
    pub health: Health,
    /// Why this server can run no test command, if it cannot.
    pub no_jail: Option<String>,
    /// The runners that are connected, if the colony has any runner's token and so runs no test on the server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runners: Option<Vec<colony::AgentName>>,
    /// The landing with which the tests first failed, once that is found, and those that may be it.
    pub first_bad: Option<Culprit>,
    pub culprits: Vec<Culprit>,
    /// How often each test has failed and then passed.
    pub flaky: BTreeMap<String, u32>,
    /// What outside CI has said of commits that are not yet certified, newest first.
    pub outside: Vec<(ObjectId, OutsideResult)>,
    pub running: BTreeMap<RunId, RunKind>,
    /// Newest first.
    pub runs: Vec<Arc<Run>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    #[serde(flatten)]
    pub run: Arc<Run>,
    /// The start and the end of what it printed, unless that is no longer kept.
    pub log: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rerun {
    /// Take the tests that run then as all that there should be.
    pub accept: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckResult {
    /// A commit on trunk, in full.
    pub commit: ObjectId,
    /// One of `tests.required_checks`.
    pub name: String,
    pub passed: bool,
    pub url: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Revert {
    pub why: String,
}

impl TestsView {
    pub fn describe_runners(&self) -> Option<String> {
        let names = Vec::from_iter(self.runners.as_ref()?.iter().map(colony::AgentName::as_str));
        Some(if names.is_empty() {
            "none is connected, and no test is run until one is".into()
        } else {
            names.join(", ")
        })
    }
}

impl Health {
    pub(crate) fn of(colony: &Colony) -> Self {
        let (testing, policy) = (&colony.testing, &colony.policy.tests);
        let last = testing.runs.iter().rfind(|run| {
            matches!(
                (run.kind, run.result),
                (RunKind::Certify, _) | (RunKind::Gate, colony::RunResult::Passed | colony::RunResult::Error)
            )
        });
        let state = match (&testing.red, last.map(|run| run.result)) {
            _ if !policy.runs_tests() => "off",
            (_, Some(colony::RunResult::Error | colony::RunResult::Inconclusive)) => "error",
            (Some(_), _) => "red",
            _ if testing.green.is_some() => "green",
            _ => "untested",
        };
        let position = |point: Option<TrunkPoint>| point.map_or(0, |point| point.position);
        Self {
            state: state.into(),
            summary: last.filter(|_| policy.runs_tests()).map(ToString::to_string),
            certified: testing.certified.map(|at| at.commit),
            uncertified: position(colony.tip().ok()) - position(testing.certified),
            repair: testing.red.as_ref().map(|red| red.repair),
        }
    }
}

/// A run on changes that have not landed may print them, so it is for those who may see one of them fail.
fn may_see(caller: &Caller, run: &Run) -> bool {
    run.proposals.iter().all(|(_, agent)| caller.sees_work_of(agent))
}

impl Access {
    pub async fn tests(&self) -> Result<TestsView, Problem> {
        self.caller.require(Right::Read)?;
        let testers = self.running().await?.testers.clone();
        let runners = testers.uses_runners().then(|| testers.dispatch.connected());
        let jail = self.service.0.colonies.commons.sandbox.jail.as_ref();
        let no_jail = jail.as_ref().err().filter(|_| runners.is_none()).map(ToString::to_string);
        self.in_cycle(Right::Read, |cycle, caller| {
            let testing = &cycle.colony().testing;
            let outside = testing.checked.values().rev().flat_map(|checked| {
                checked.outside.values().map(|result| (checked.at.commit, result.clone()))
            });
            Ok(TestsView {
                health: Health::of(cycle.colony()),
                no_jail,
                runners,
                first_bad: testing.red.as_ref().and_then(|red| red.first_bad.clone()),
                culprits: testing.red.iter().flat_map(|red| red.diagnosis.culprits.clone()).collect(),
                flaky: testing.flaky.clone(),
                outside: outside.take(limits::TOOL_LIST_ITEMS).collect(),
                running: cycle.running_tests().clone(),
                runs: testing.runs.iter().rev().filter(|run| may_see(caller, run)).cloned().collect(),
            })
        })
        .await
    }

    pub async fn run(&self, id: RunId) -> Result<RunView, Problem> {
        let run = self.in_cycle(Right::Read, move |cycle, caller| {
            let found =
                cycle.colony().testing.runs.iter().find(|run| run.id == id && may_see(caller, run)).cloned();
            found.ok_or_else(|| {
                Problem::not_found(format!(
                    "there is no run {id} that you may see among the last {}",
                    limits::RUNS_KEPT
                ))
            })
        });
        let (run, testers) = (run.await?, self.running().await?.testers.clone());
        let log = githost::wire::offload(move || testers.logs.find(id)).await?;
        Ok(RunView { run, log: log.map(|log| String::from_utf8_lossy(&log).into()) })
    }

    pub async fn rerun(&self, Rerun { accept }: Rerun) -> Result<TestsView, Problem> {
        self.caller.require(Right::Decide)?;
        self.running().await?.testers.forgive_failed_setup();
        self.in_cycle(Right::Decide, move |cycle, caller| {
            require_tests(cycle)?;
            Ok(cycle.record(TestEvent::Reset { accepts: accept, by: caller.name.clone() }.into())?)
        })
        .await?;
        self.tests().await
    }

    /// Answers with the new run, if that ends within a minute.
    pub async fn retest(&self, id: ProposalId) -> Result<Option<Arc<Run>>, Problem> {
        self.caller.require(Right::Decide)?;
        let runner = self.running().await?;
        let result = self.submit(&runner, move |cycle, watchers| {
            require_tests(cycle)?;
            if !matches!(cycle.undecided(id)?.stage, Stage::Waiting(_)) {
                return Err(Problem::conflict(format!("{id} does not wait for a person")));
            }
            cycle.retest(id)?;
            Ok(watchers.watch_preview(id))
        });
        Ok(tokio::time::timeout(limits::VERDICT_WAIT, result.await?).await.ok().and_then(Result::ok))
    }

    pub async fn report_result(
        &self,
        CheckResult { commit, name, passed, url }: CheckResult,
    ) -> Result<Health, Problem> {
        self.in_cycle(Right::Decide, move |cycle, caller| {
            let position = cycle
                .objects()
                .commit(commit)
                .ok()
                .map(|found| cycle.index().position_of(Dated::from(&found)))
                .transpose()?
                .flatten();
            let position = position.filter(|position| {
                *position > 0 || cycle.colony().trunk.as_ref().is_some_and(|trunk| trunk.seed == commit)
            });
            let position = position.ok_or_else(|| {
                Problem::not_found(format!("{commit} is not a commit that trunk has been at"))
            })?;
            cycle.record(cycle.colony().report_result(
                caller,
                TrunkPoint { commit, position },
                &name,
                passed,
                url.as_deref(),
            )?)?;
            cycle.record_all(cycle.colony().certify())?;
            Ok(Health::of(cycle.colony()))
        })
        .await
    }

    /// The revert is a proposal of the caller's, who also approves it where the policy lets them.
    pub async fn revert(&self, id: ProposalId, Revert { why }: Revert) -> Result<Standing, Problem> {
        self.caller.require(Right::Manage)?;
        let (runner, caller) = (self.running().await?, self.caller.clone());
        let awaited = self.submit(&runner, move |cycle, watchers| {
            let revert = cycle.revert(&caller.name, id, &why)?.proposal;
            cycle.approve_own(&caller, revert, "Asked for the revert")?;
            Ok(Awaited::new(cycle.outcome(revert)?, cycle, watchers))
        });
        Ok(Standing::from(&awaited.await?.outcome(&runner, limits::VERDICT_WAIT).await?))
    }
}

fn require_tests(cycle: &Cycle<'_>) -> Result<(), Problem> {
    let none = || Problem::conflict("this colony runs no tests").then("set tests.command with `ft policy`");
    cycle.colony().policy.tests.runs_tests().then_some(()).ok_or_else(none)
}
