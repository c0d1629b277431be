//! What an agent should know about its work before it proposes.

use std::collections::BTreeMap;

use colony::{AgentName, Area, IntentId, Outcome, Parting, Problem, ProposalId};
use config::limits;
use githost::tree::Finder;
use githost::{ObjectId, Objects, RepoPath};
use hooks::History;
use hooks::lanes::{Freshness, freshness};
use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::Cycle;

const PATHS: usize = limits::HEADS_UP_PATHS;

#[derive(Debug, Serialize, JsonSchema)]
pub struct HeadsUp {
    /// Files that you read or hold, and that have changed on trunk since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    landed: Vec<Moved>,
    /// Other agents' undecided changes to those files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ahead: Vec<Ahead>,
    /// The intent that you no longer hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    lost: Option<Lost>,
    next: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Moved {
    path: RepoPath,
    before: Option<ObjectId>,
    after: Option<ObjectId>,
    landing: Option<LandingView>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Ahead {
    path: RepoPath,
    proposal_id: ProposalId,
    status: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lost {
    pub intent_id: IntentId,
    pub because: Parting,
}

/// A landing, and why it was made.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LandingView {
    pub proposal_id: ProposalId,
    commit: Option<ObjectId>,
    agent: AgentName,
    intent_id: IntentId,
    title: String,
    why: String,
}

impl From<Outcome> for LandingView {
    fn from(Outcome { proposal, agent, intent, title, why, verdict, .. }: Outcome) -> Self {
        Self { proposal_id: proposal, commit: verdict.commit(), agent, intent_id: intent, title, why }
    }
}

impl HeadsUp {
    pub(super) fn of(cycle: &Cycle<'_>, agent: &AgentName) -> Result<Option<Self>, Problem> {
        let colony = cycle.colony();
        let Some((member, pin)) = colony.member(agent).and_then(|member| Some((member, member.pin?))) else {
            return Ok(None);
        };
        let footprint = member
            .lease
            .iter()
            .filter_map(|lease| colony.intent(lease.intent))
            .flat_map(|live| &live.intent.footprint);

        let (mut finder, pinned) = (Finder::new(cycle.objects()), cycle.objects().commit(pin.commit)?.tree);
        let mut relied_on: BTreeMap<_, _> =
            member.reads.iter().take(PATHS).map(|(path, seen)| (path, seen.id)).collect();
        for (path, _) in footprint
            .clone()
            .flat_map(|area| colony.trails_in(area))
            .take(PATHS)
            .filter(|(_, trail)| trail.position > pin.position)
        {
            relied_on.entry(path).or_insert(finder.lookup(pinned, path)?.map(|entry| entry.id));
        }
        let landed = moved(cycle, relied_on)?;

        let areas: Vec<_> =
            member.reads.keys().take(PATHS).cloned().map(Area::from).chain(footprint.cloned()).collect();
        let writes = areas
            .iter()
            .flat_map(|area| colony.proposals_within(area).take(PATHS))
            .filter(|(_, open)| open.proposal.agent != *agent);
        let writes: BTreeMap<_, _> = writes
            .take(limits::TOOL_LIST_ITEMS)
            .map(|(path, open)| ((path, open.proposal.id), open))
            .collect();
        let ahead = writes.into_iter().map(|((path, proposal_id), open)| Ahead {
            path: path.clone(),
            proposal_id,
            status: open.outcome().verdict.status(),
        });
        let ahead: Vec<_> = ahead.collect();

        let lost = member
            .former
            .filter(|(_, parting)| parting.is_imposed())
            .map(|(intent_id, because)| Lost { intent_id, because });
        let next = match (&lost, landed.is_empty(), ahead.is_empty()) {
            (Some(_), ..) => "You no longer hold that intent. Call take.",
            (None, false, _) => {
                "Call checkout, read those files again, and bring your change into line with them."
            }
            (None, true, false) => "If those land first, your change may come back. Carry on.",
            (None, true, true) => return Ok(None),
        };
        Ok(Some(Self { landed, ahead, lost, next }))
    }
}

/// The first few of these reads that no longer hold.
pub(super) fn moved<'a>(
    cycle: &Cycle<'_>,
    reads: impl IntoIterator<Item = (&'a RepoPath, Option<ObjectId>)>,
) -> Result<Vec<Moved>, Problem> {
    let (context, mut finder, mut moved) = (cycle.context(), Finder::new(cycle.objects()), Vec::new());
    for (path, before) in reads {
        let now = finder.lookup(context.trunk, path)?;
        if moved.len() < limits::TOOL_LIST_ITEMS && freshness(context, path, before, now)? == Freshness::Stale
        {
            let landing = cycle.index().last_landing_on(path)?.map(LandingView::from);
            moved.push(Moved { path: path.clone(), before, after: now.map(|entry| entry.id), landing });
        }
    }
    Ok(moved)
}
