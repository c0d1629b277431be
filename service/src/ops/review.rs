//! The queue of changes that wait for a person.

use colony::{AgentName, Judgement, Problem, ProposalId, Right, Stage, Undecided};
use config::limits;
use githost::wire::offload;
use githost::{ObjectId, RefName, RepoPath};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Standing};
use crate::runner::Awaited;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReviewItem {
    pub proposal_id: ProposalId,
    /// Why it waits.
    pub reason: String,
    pub agent: AgentName,
    pub model: Option<String>,
    pub title: String,
    pub why: String,
    pub not_verified: String,
    #[schemars(with = "String")]
    pub proposed_at: Timestamp,
    /// Where a reviewer can fetch it from.
    pub workspace: RefName,
    pub head: ObjectId,
    pub writes: Vec<RepoPath>,
    pub reads: Vec<RepoPath>,
    /// The last run of the tests on it.
    pub tests: Option<std::sync::Arc<colony::Run>>,
}

/// A proposal with all that it would change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProposalView {
    #[serde(flatten)]
    pub item: ReviewItem,
    pub diff: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub decision: Judgement,
    #[serde(default)]
    pub why: String,
}

impl From<&Undecided> for ReviewItem {
    fn from(Undecided { proposal, stage, tested }: &Undecided) -> Self {
        Self {
            tests: tested.clone(),
            proposal_id: proposal.id,
            reason: if let Stage::Waiting(escalation) = stage {
                escalation.to_string()
            } else {
                "it needs nobody".into()
            },
            agent: proposal.agent.clone(),
            model: proposal.model.clone(),
            title: proposal.intent.title.clone(),
            why: proposal.intent.why.clone(),
            not_verified: proposal.not_verified.clone(),
            proposed_at: proposal.at,
            workspace: proposal.workspace.clone(),
            head: proposal.patch.head.1,
            writes: proposal.patch.writes.iter().map(|write| write.path.clone()).collect(),
            reads: proposal.patch.reads.iter().map(|read| read.path.clone()).collect(),
        }
    }
}

impl Access {
    /// Oldest first.
    pub async fn review_queue(&self) -> Result<Vec<ReviewItem>, Problem> {
        let waiting = self.in_cycle(Right::Decide, |cycle, _| {
            Ok(cycle
                .colony()
                .undecided()
                .filter(|open| matches!(open.stage, Stage::Waiting(_)))
                .cloned()
                .collect::<Vec<_>>())
        });
        Ok(waiting.await?.iter().map(ReviewItem::from).collect())
    }

    pub async fn show(&self, id: ProposalId) -> Result<ProposalView, Problem> {
        let open = self.in_cycle(Right::Decide, move |cycle, _| cycle.undecided(id).cloned()).await?;
        let repository = self.readable().await?.repository.clone();
        offload(move || {
            Ok(ProposalView {
                diff: hooks::show_patch(&repository, &open.proposal.patch.writes)?,
                item: (&open).into(),
            })
        })
        .await
    }

    /// Answers with what became of the proposal, which for an approved one is up to the trunk writer.
    pub async fn decide(
        &self,
        id: ProposalId,
        Decision { decision, why }: Decision,
    ) -> Result<Standing, Problem> {
        self.caller.require(Right::Decide)?;
        let (caller, runner) = (self.caller.clone(), self.running().await?);
        let awaited = runner.submit(move |cycle, watchers| {
            cycle.record(cycle.colony().judge(&caller, cycle.undecided(id)?, decision, &why)?)?;
            Ok(Awaited::new(cycle.outcome(id)?, cycle, watchers))
        });
        Ok(Standing::from(&awaited.await?.outcome(&runner, limits::VERDICT_WAIT).await?))
    }
}
