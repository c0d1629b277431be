//! What a colony is doing: now, and as it happens.

use std::collections::BTreeMap;

use colony::TestEvent;
use colony::{
    AgentName, Caller, ColonyName, Event, IntentId, IntentStatus, Outcome, Problem, ProposalId, Reason,
    RegionView, Right, Stage, Stuck, Tally,
};
use config::{Preset, limits};
use futures_util::{Stream, StreamExt, stream};
use githost::ObjectId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;

use super::Access;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub colony: ColonyName,
    pub trunk: String,
    pub tip: Option<ObjectId>,
    pub preset: Preset,
    pub sentence: String,
    /// The review keys in which the policy is not its preset.
    pub differences: Vec<String>,
    /// The landings of the last 30 days, by what confirmed them.
    pub confirmed_by: BTreeMap<colony::Layer, u64>,
    pub spent_usd: models::Money,
    pub cap_usd: f64,
    pub paused: bool,
    pub tests: super::Health,
    pub upstream: Option<super::UpstreamView>,
    /// Proposals that need a person.
    pub waiting: usize,
    /// Proposals on their way to the trunk writer.
    pub pending: usize,
    #[serde(flatten)]
    pub tally: Tally,
    /// How many unfinished intents have each status.
    pub intents: BTreeMap<IntentStatus, usize>,
    /// Work that has stopped moving, and what to do about it. `stuckCount` says how much there is in all.
    pub stuck: Vec<Stuck>,
    pub stuck_count: usize,
    /// Regions where work goes back because other work landed first.
    pub contended: Vec<RegionView>,
    /// Newest first.
    pub latest_landings: Vec<Standing>,
}

/// A proposal and its verdict.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub proposal_id: ProposalId,
    pub status: String,
    pub commit: Option<ObjectId>,
    pub reason: Option<Reason>,
    pub intent_id: IntentId,
    pub title: String,
    pub agent: AgentName,
}

impl From<&Outcome> for Standing {
    fn from(outcome: &Outcome) -> Self {
        Self {
            proposal_id: outcome.proposal,
            status: outcome.verdict.status().to_owned(),
            commit: outcome.verdict.commit(),
            reason: outcome.verdict.reason().cloned(),
            intent_id: outcome.intent,
            title: outcome.title.clone(),
            agent: outcome.agent.clone(),
        }
    }
}

/// One thing that happened in a colony.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// A verdict's status, or what else happened, such as `paused`, `took` or `reported`. A watch
    /// starts with `watching`, and says `skipped` where it has fallen behind.
    pub event: String,
    #[serde(default, rename = "intentId", skip_serializing_if = "Option::is_none")]
    pub intent_id: Option<IntentId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<AgentName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Standing>,
}

impl Activity {
    /// `outcome` is the verdict that `event` gave, if it gave one.
    pub(crate) fn of(at: Timestamp, event: &Event, outcome: Option<&Outcome>) -> Option<Self> {
        let (event, by, intent_id) = match event {
            Event::Seeded { by, .. } => ("seeded", Some(by), None),
            Event::PolicyChanged { by, .. } => ("policy", Some(by), None),
            Event::Tested(TestEvent::Red(red)) => ("red", None, Some(red.repair)),
            Event::Tested(TestEvent::Certified(_)) => ("certified", None, None),
            Event::RuleAdded(rule) => ("rule", Some(&rule.approved_by), None),
            Event::RuleRetracted { by, .. } => ("rule", Some(by), None),
            Event::Paused { by } => ("paused", Some(by), None),
            Event::Resumed { by } => ("resumed", Some(by), None),
            Event::Took { agent, lease, .. } => ("took", Some(agent), Some(lease.intent)),
            Event::Reported { intent, report } => ("reported", Some(&report.by), Some(*intent)),
            _ => (outcome?.verdict.status(), None, None),
        };
        Some(Self {
            at,
            event: event.into(),
            intent_id,
            by: by.cloned(),
            proposal: outcome.map(Standing::from),
        })
    }

    fn of_watch(event: &str) -> Self {
        Self { at: Timestamp::now(), event: event.into(), intent_id: None, by: None, proposal: None }
    }

    fn is_visible_to(&self, caller: &Caller) -> bool {
        self.proposal
            .as_ref()
            .is_none_or(|proposal| proposal.commit.is_some() || caller.sees_work_of(&proposal.agent))
    }
}

impl Access {
    pub async fn status(&self) -> Result<Status, Problem> {
        let name = self.colony.clone();
        self.in_cycle(Right::Read, |cycle, _| {
            let colony = cycle.colony();
            let waiting = colony.undecided().filter(|open| matches!(open.stage, Stage::Waiting(_))).count();
            let mut intents = BTreeMap::new();
            colony
                .live_intents(IntentId::default())
                .for_each(|live| *intents.entry(colony.status_of(live)).or_default() += 1);
            let (stuck, stuck_count) = {
                let mut all = colony.stuck(&name, cycle.now());
                let first: Vec<_> = all.by_ref().take(limits::TOOL_LIST_ITEMS).collect();
                let count = first.len() + all.count();
                (first, count)
            };
            Ok(Status {
                intents,
                stuck,
                stuck_count,
                contended: colony.contended_regions(limits::TOOL_LIST_ITEMS, cycle.now()),
                colony: name,
                trunk: colony.trunk_ref.branch_name().unwrap_or_default().to_owned(),
                tip: colony.trunk.as_ref().map(|trunk| trunk.tip.commit),
                preset: colony.policy.preset,
                sentence: colony.policy.sentence(),
                differences: colony
                    .policy
                    .differences()
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect(),
                confirmed_by: colony.oversight.split(cycle.now()),
                spent_usd: colony.spent().usd,
                cap_usd: colony.policy.spend.cap_usd,
                paused: colony.is_paused,
                tests: super::Health::of(colony),
                upstream: super::UpstreamView::of(colony, cycle.objects()),
                waiting,
                pending: colony.undecided().count() - waiting,
                tally: colony.tally,
                latest_landings: colony
                    .latest_landings
                    .iter()
                    .map(|outcome| Standing::from(&**outcome))
                    .collect(),
            })
        })
        .await
    }

    /// All that this caller may see from now on, until the colony stops or the caller's access does.
    /// A watcher that falls behind gets `skipped`, and holds up nobody.
    pub async fn watch(&self) -> Result<impl Stream<Item = Activity> + use<>, Problem> {
        // Holding the colony keeps it loaded.
        let runner = self.running().await?;
        let cycles = stream::unfold(
            (runner.subscribe()?, self.clone(), runner),
            async |(mut feed, access, runner)| {
                let seen = match feed.recv().await {
                    Ok(all) => all
                        .iter()
                        .filter(|activity| activity.is_visible_to(&access.caller))
                        .cloned()
                        .collect(),
                    Err(RecvError::Lagged(_)) => vec![Activity::of_watch("skipped")],
                    Err(RecvError::Closed) => return None,
                };
                access.confirm().ok()?;
                Some((stream::iter(seen), (feed, access, runner)))
            },
        );
        Ok(stream::iter([Activity::of_watch("watching")]).chain(cycles.flatten()))
    }
}
