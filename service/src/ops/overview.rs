//! What a person overseeing a colony looks at, beyond its status.

use std::collections::BTreeMap;

use colony::{AgentName, IntentId, IntentStatus, Layer, Problem, Pulse, Right};
use futures_util::{Stream, stream};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Access, IntentView};

pub struct Trends {
    pub pulse: Pulse,
    /// The last 30 days, oldest first, with their landings by what confirmed them.
    pub days: Vec<(Timestamp, BTreeMap<Layer, u64>)>,
    /// How many changes and audits wait for a person.
    pub cards: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Roster {
    pub agents: Vec<AgentView>,
    pub count: usize,
    pub working: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentView {
    pub name: AgentName,
    pub model: Option<String>,
    /// With its title, and since when.
    #[schemars(with = "Option<(IntentId, String, String)>")]
    pub holds: Option<(IntentId, String, Timestamp)>,
    pub reads: usize,
    #[schemars(with = "String")]
    pub active_at: Timestamp,
}

impl Access {
    pub fn caller(&self) -> &colony::Caller {
        &self.caller
    }

    pub async fn trends(&self) -> Result<Trends, Problem> {
        self.in_cycle(Right::Read, |cycle, _| {
            let (colony, state) = (cycle.colony(), &cycle.colony().oversight);
            let cards = colony.undecided().filter(|open| open.escalation().is_some()).count()
                + state.canaries.len()
                + state.samples.len();
            Ok(Trends { pulse: colony.pulse.clone(), days: state.daily(cycle.now()), cards })
        })
        .await
    }

    /// Those at work first, and then the most lately active.
    pub async fn roster(&self, skip: usize, count: usize) -> Result<Roster, Problem> {
        self.in_cycle(Right::Read, move |cycle, _| {
            let (colony, mut all) = (cycle.colony(), Vec::from_iter(cycle.colony().members()));
            all.sort_by_cached_key(|(_, member)| {
                std::cmp::Reverse((member.lease.is_some(), member.active_at))
            });
            let agents = all.iter().skip(skip).take(count).map(|(name, member)| AgentView {
                name: AgentName::clone(name),
                model: member.model.clone(),
                holds: member.lease.as_ref().and_then(|lease| {
                    Some((lease.intent, colony.intent(lease.intent)?.intent.title.clone(), lease.since))
                }),
                reads: member.reads.len(),
                active_at: member.active_at,
            });
            Ok(Roster {
                agents: agents.collect(),
                count: all.len(),
                working: all.partition_point(|(_, member)| member.lease.is_some()),
            })
        })
        .await
    }

    /// Newest first. Without a status, all that are unfinished. `Done` also has the withdrawn.
    pub async fn board(
        &self,
        status: Option<IntentStatus>,
        before: Option<IntentId>,
        count: usize,
    ) -> Result<Vec<IntentView>, Problem> {
        self.in_cycle(Right::Read, move |cycle, _| {
            let (colony, before) = (cycle.colony(), before.unwrap_or(IntentId::Declared(u64::MAX)));
            if status >= Some(IntentStatus::Done) {
                return Ok(cycle
                    .index()
                    .finished_before(before, count)?
                    .into_iter()
                    .map(IntentView::of_finished)
                    .collect());
            }
            let live =
                colony.live_intents(IntentId::default()).rev().skip_while(|live| live.intent.id >= before);
            let wanted = live.filter(|live| status.is_none_or(|status| colony.status_of(live) == status));
            Ok(wanted.take(count).map(|live| IntentView::of_live(colony, live)).collect())
        })
        .await
    }

    /// Yields once the colony has changed, and at most once a `pause`, until it stops or the caller's access does.
    pub async fn changes(
        &self,
        pause: std::time::Duration,
    ) -> Result<impl Stream<Item = ()> + use<>, Problem> {
        // Holding the colony keeps it loaded.
        let runner = self.running().await?;
        Ok(stream::unfold(
            (runner.changes(), self.clone(), runner),
            move |(mut changes, access, runner)| async move {
                tokio::time::sleep(pause).await;
                changes
                    .changed()
                    .await
                    .ok()
                    .and(access.confirm().ok())
                    .map(|()| ((), (changes, access, runner)))
            },
        ))
    }
}
