//! Declaring, reading and steering intents.

use std::sync::Arc;

use colony::{
    AgentName, Amendment, Colony, Declaration, Declared, Draft, Ending, Finished, Intent, IntentId,
    IntentStatus, Live, Past, Problem, Progress, ProposalId, Report, Right,
};
use config::limits;
use futures_util::future::OptionFuture;
use futures_util::{Stream, stream};
use githost::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;
use crate::engine::Cycle;

/// An intent, and how it stands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IntentView {
    #[serde(flatten)]
    pub intent: Arc<Intent>,
    pub status: IntentStatus,
    /// Who holds it, proposed for it, did it or withdrew it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<AgentName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal_id: Option<ProposalId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<ObjectId>,
    /// Why it waits for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Arc<Report>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn_because: Option<String>,
    /// How often a change for it has gone back.
    pub returns: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewIntents {
    /// All are added, or none.
    pub intents: Vec<Draft>,
    /// For refusals: the line of some file on which each stands.
    #[serde(default)]
    pub lines: Vec<usize>,
    /// Adds even a twin of an unfinished intent.
    #[serde(default)]
    pub force: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Added {
    pub id: IntentId,
    /// False if this intent was there already, and says the same.
    pub created: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IntentQuery {
    pub status: Option<IntentStatus>,
    /// The `next` of the page before.
    pub from: Option<IntentId>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct IntentPage {
    /// Oldest first.
    pub intents: Vec<IntentView>,
    pub next: Option<IntentId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Withdrawal {
    #[serde(default)]
    pub why: String,
}

impl IntentView {
    fn new(intent: &Arc<Intent>, status: IntentStatus) -> Self {
        Self {
            intent: intent.clone(),
            status,
            by: None,
            proposal_id: None,
            commit: None,
            report: None,
            withdrawn_because: None,
            returns: 0,
        }
    }

    pub(super) fn of_live(colony: &Colony, live: &Live) -> Self {
        let view = Self { returns: live.returns, ..Self::new(&live.intent, colony.status_of(live)) };
        match &live.progress {
            Progress::Open | Progress::Landed(_) => view,
            Progress::Held(agent) => Self { by: Some(agent.clone()), ..view },
            Progress::Proposed(id) => Self {
                proposal_id: Some(*id),
                by: colony.proposal(*id).map(|open| open.proposal.agent.clone()),
                ..view
            },
            Progress::Reported(report) => Self { report: Some(report.clone()), ..view },
        }
    }

    pub(super) fn of_finished(Finished { intent, ending }: Finished) -> Self {
        match ending {
            Ending::Done { proposal, agent, commit } => Self {
                by: Some(agent),
                proposal_id: Some(proposal),
                commit,
                ..Self::new(&intent, IntentStatus::Done)
            },
            Ending::Withdrawn { by, why } => Self {
                by: Some(by),
                withdrawn_because: Some(why),
                ..Self::new(&intent, IntentStatus::Withdrawn)
            },
        }
    }
}

impl Cycle<'_> {
    pub(crate) fn view_intent(&self, id: IntentId) -> Result<IntentView, Problem> {
        if let IntentId::Of(proposal) = id {
            let message = format!("{id} was made from the message of {proposal}, and never declared");
            return Err(Problem::not_found(message).then("read it in that landing's note"));
        }
        match self.past([id])?.remove(&id) {
            Some(finished) => Ok(IntentView::of_finished(finished)),
            None => Ok(IntentView::of_live(self.colony(), self.colony().live_intent(id, &Past::new())?)),
        }
    }

    pub(crate) fn declare(&mut self, declaration: Declaration) -> Result<Vec<Declared>, Problem> {
        let member = self.colony().member(&declaration.by);
        let recent =
            member.into_iter().flat_map(|member| member.declared_within(limits::DECLARE_REPLAY, self.now()));
        let past =
            self.past(declaration.drafts.iter().flat_map(|(_, draft)| draft.named_ids()).chain(recent))?;
        let (declared, events) = self.colony().declare(declaration, &past, self.now())?;
        self.record_all(events)?;
        Ok(declared)
    }
}

impl Access {
    /// An owner's are a person's. Anyone else's are an agent's, and pass the gates.
    pub async fn add_intents(
        &self,
        NewIntents { intents, lines, force }: NewIntents,
    ) -> Result<Vec<Added>, Problem> {
        let place = |at: usize| {
            lines
                .get(at)
                .map(|line| format!("line {line}"))
                .or((intents.len() > 1).then(|| format!("intent {}", at + 1)))
        };
        let places: Vec<_> = (0..intents.len()).map(place).collect();
        let drafts = places.into_iter().zip(intents).collect();
        let declared = self.in_cycle(Right::Propose, move |cycle, caller| {
            cycle.declare(Declaration {
                by: caller.name.clone(),
                is_by_agent: !caller.role.has(Right::Manage),
                drafts,
                is_forced: force,
            })
        });
        Ok(declared
            .await?
            .into_iter()
            .map(|one| Added { id: one.id(), created: matches!(one, Declared::New(_)) })
            .collect())
    }

    pub async fn intents(&self, IntentQuery { status, from }: IntentQuery) -> Result<IntentPage, Problem> {
        self.in_cycle(Right::Read, move |cycle, _| {
            let (colony, from, page) = (cycle.colony(), from.unwrap_or_default(), limits::INTENT_PAGE);
            let live = colony.live_intents(from).take(page + 1).map(|live| IntentView::of_live(colony, live));
            let mut intents: Vec<_> = live.collect();
            if status.is_none_or(|status| status >= IntentStatus::Done) {
                intents.extend(
                    cycle.index().finished_from(from, page + 1)?.into_iter().map(IntentView::of_finished),
                );
            }
            // One that has been reopened is among both.
            intents.sort_by_key(|view| view.intent.id);
            intents.dedup_by_key(|view| view.intent.id);
            let next = intents.get(page).map(|view| view.intent.id);
            intents.truncate(page);
            intents.retain(|view| status.is_none_or(|status| view.status == status));
            Ok(IntentPage { intents, next })
        })
        .await
    }

    pub async fn intent(&self, id: IntentId) -> Result<IntentView, Problem> {
        self.in_cycle(Right::Read, move |cycle, _| cycle.view_intent(id)).await
    }

    /// How an intent stands, and then each change of that, until it is finished or waits for a person itself.
    pub async fn follow_intent(
        &self,
        id: IntentId,
    ) -> Result<impl Stream<Item = Result<IntentView, Problem>> + use<>, Problem> {
        let (runner, access) = (self.running().await?, self.clone());
        Ok(stream::try_unfold(None, move |last: Option<(IntentStatus, _)>| {
            let (runner, access) = (runner.clone(), access.clone());
            async move {
                let (last, mut change) = last.unzip();
                while last.is_none_or(|last| last < IntentStatus::Escalated) {
                    OptionFuture::from(change).await;
                    access.confirm()?;
                    let look = runner.submit(move |cycle, watchers| {
                        Ok((cycle.view_intent(id)?, watchers.watch_intent(id)))
                    });
                    let (view, next) = look.await?;
                    if Some(view.status) != last {
                        return Ok(Some((view.clone(), Some((view.status, next)))));
                    }
                    change = Some(next);
                }
                Ok(None)
            }
        }))
    }

    /// Stops a change in flight, or fails naming the landing that got there first.
    pub async fn amend(&self, id: IntentId, amendment: Amendment) -> Result<IntentView, Problem> {
        self.in_cycle(Right::Manage, move |cycle, caller| {
            let past = cycle.past(amendment.after.iter().flatten().copied().chain([id]))?;
            cycle.record_all(cycle.colony().amend(caller, id, amendment, &past)?)?;
            cycle.view_intent(id)
        })
        .await
    }

    /// Stops a change in flight, or fails naming the landing that got there first.
    pub async fn withdraw(
        &self,
        id: IntentId,
        Withdrawal { why }: Withdrawal,
    ) -> Result<IntentView, Problem> {
        self.in_cycle(Right::Manage, move |cycle, caller| {
            cycle.record_all(cycle.colony().withdraw(
                caller,
                id,
                &why,
                &cycle.past([id])?,
                cycle.now(),
            )?)?;
            cycle.view_intent(id)
        })
        .await
    }

    pub async fn dismiss(&self, id: IntentId) -> Result<IntentView, Problem> {
        self.in_cycle(Right::Decide, move |cycle, caller| {
            cycle.record_all(cycle.colony().dismiss(caller, id, &cycle.past([id])?)?)?;
            cycle.view_intent(id)
        })
        .await
    }
}
