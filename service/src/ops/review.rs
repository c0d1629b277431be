//! The queue of changes that wait for a person.

use colony::{AgentName, Comment, Escalation, Judgement, Problem, ProposalId, Right, Sample, Undecided};
use config::limits;
use githost::wire::offload;
use githost::{ObjectId, RefName, RepoPath, tree};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Excerpt, Standing};
use crate::engine::Cycle;
use crate::runner::Awaited;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReviewItem {
    pub proposal_id: ProposalId,
    /// Why it waits.
    pub reason: String,
    /// The gravest part of that, in one word. `audit` is for a change that has landed.
    pub cause: String,
    /// Whether it came in a flood, and may be decided together with others of its cause.
    pub batched: bool,
    pub agent: AgentName,
    pub model: Option<String>,
    pub title: String,
    pub why: String,
    pub not_verified: String,
    #[schemars(with = "String")]
    pub proposed_at: Timestamp,
    /// Where a reviewer can fetch it from.
    pub workspace: Option<RefName>,
    pub head: ObjectId,
    pub writes: Vec<RepoPath>,
    pub reads: Vec<RepoPath>,
    /// The last run of the tests on it.
    pub tests: Option<std::sync::Arc<colony::Run>>,
    /// Changes whenever its diff, its reason or its test result does.
    pub version: String,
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
    /// For the agent, with a return or a rejection.
    #[serde(default)]
    pub comments: Vec<Comment>,
    /// The item's `version` as it was read. If that has changed since, nothing is decided.
    pub version: Option<String>,
}

impl From<&Undecided> for ReviewItem {
    fn from(open @ Undecided { proposal, tested, is_batched, .. }: &Undecided) -> Self {
        let writes = Vec::from_iter(
            proposal.shown_writes().into_iter().map(|write| (write.path, write.before, write.after)),
        );
        let seen = (
            proposal.patch.head.1,
            writes,
            open.escalation().map(ToString::to_string),
            tested.as_ref().map(|run| run.result),
        );
        Self {
            version: crate::keys::digest(&format!("{seen:?}"))[..16].into(),
            tests: tested.clone(),
            proposal_id: proposal.id,
            reason: open.escalation().map_or("it needs nobody".into(), ToString::to_string),
            cause: open.escalation().map_or("none", Escalation::cause).into(),
            batched: *is_batched,
            agent: proposal.agent.clone(),
            model: proposal.model.clone(),
            title: proposal.intent.title.clone(),
            why: proposal.intent.why.clone(),
            not_verified: proposal.not_verified.clone(),
            proposed_at: proposal.at,
            workspace: Some(proposal.workspace.clone()),
            head: proposal.patch.head.1,
            writes: proposal.patch.writes.iter().map(|write| write.path.clone()).collect(),
            reads: proposal.patch.reads.iter().map(|read| read.path.clone()).collect(),
        }
    }
}

impl From<&Sample> for ReviewItem {
    fn from(Sample { outcome, commit, layer, paths, at }: &Sample) -> Self {
        Self {
            version: format!("{commit:.16}"),
            tests: None,
            proposal_id: outcome.proposal,
            reason: format!(
                "it has landed, confirmed by {}, and is drawn for an audit: approve it, or reject it if it should not have",
                layer.name()
            ),
            cause: "audit".into(),
            batched: false,
            agent: outcome.agent.clone(),
            model: outcome.model.clone(),
            title: outcome.title.clone(),
            why: outcome.why.clone(),
            not_verified: String::new(),
            proposed_at: *at,
            workspace: None,
            head: *commit,
            writes: paths.clone(),
            reads: Vec::new(),
        }
    }
}

impl Access {
    /// Oldest first, with audits and canaries among them.
    pub async fn review_queue(&self) -> Result<Vec<ReviewItem>, Problem> {
        let waiting = self.in_cycle(Right::Decide, |cycle, _| {
            let (colony, state) = (cycle.colony(), &cycle.colony().oversight);
            let waiting = colony
                .undecided()
                .filter(|open| open.escalation().is_some())
                .chain(state.canaries.values().map(|canary| &canary.guise));
            Ok((Vec::from_iter(waiting.cloned()), state.samples.clone()))
        });
        let (waiting, samples) = waiting.await?;
        let mut queue: Vec<_> = waiting
            .iter()
            .map(ReviewItem::from)
            .chain(samples.values().map(|sample| (&**sample).into()))
            .collect();
        queue.sort_by_key(|item| item.proposal_id);
        Ok(queue)
    }

    pub async fn show(&self, id: ProposalId) -> Result<ProposalView, Problem> {
        let ((item, diff, writes), repository) = (
            self.in_cycle(Right::Decide, move |cycle, _| find(cycle, id)).await?,
            self.readable().await?.repository.clone(),
        );
        offload(move || Ok(ProposalView { diff: diff + &hooks::show_patch(&repository, &writes)?, item }))
            .await
    }

    /// As [`Self::show`], with no more than fits on a page.
    pub async fn card(&self, id: ProposalId) -> Result<(ReviewItem, Excerpt), Problem> {
        let ((item, diff, writes), repository) = (
            self.in_cycle(Right::Decide, move |cycle, _| find(cycle, id)).await?,
            self.readable().await?.repository.clone(),
        );
        let excerpt = offload(move || Excerpt::of(&repository, &writes)).await?;
        Ok((item, Excerpt { patch: diff + &excerpt.patch, ..excerpt }))
    }

    /// Answers with what became of the proposal, which for an approved one is up to the trunk writer.
    pub async fn decide(
        &self,
        id: ProposalId,
        Decision { decision, why, comments, version }: Decision,
    ) -> Result<Standing, Problem> {
        self.caller.require(Right::Decide)?;
        let (caller, runner) = (self.caller.clone(), self.running().await?);
        let awaited = self.submit(&runner, move |cycle, watchers| {
            if let Some(version) = version
                && find(cycle, id)?.0.version != version
            {
                return Err(
                    Problem::conflict(format!("{id} has changed since you read it")).then("read it again")
                );
            }
            Ok(Awaited::new(cycle.decide(&caller, id, decision, &why, &comments)?, cycle, watchers))
        });
        Ok(Standing::from(&awaited.await?.outcome(&runner, limits::VERDICT_WAIT).await?))
    }
}

/// With its diff as text, if it is a canary, and otherwise as writes.
fn find(cycle: &Cycle<'_>, id: ProposalId) -> Result<(ReviewItem, String, Vec<tree::Change>), Problem> {
    let (state, objects) = (&cycle.colony().oversight, cycle.objects());
    Ok(match (state.canaries.get(&id), state.samples.get(&id)) {
        (Some(canary), _) => (ReviewItem::from(&canary.guise), canary.diff.clone(), Vec::new()),
        (_, Some(sample)) => ((&**sample).into(), String::new(), tree::changes_in(objects, sample.commit)?),
        _ => cycle.undecided(id).map(|open| (open.into(), String::new(), open.proposal.shown_writes()))?,
    })
}
