use colony::{Problem, Right};
use githost::wire::offload;
use githost::{ObjectId, Objects, RepoPath, Result};
use hooks::History;
use notes::why::{Answer, Edit, Log, Walk};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Agent, Operation};
use crate::runner::Runner;

/// Learn why a line of trunk exists, before you change or remove it: the landing that wrote it, with its
/// intent, its agent and what confirmed it. It looks past reformatting, and follows code that has moved.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    path: String,
    /// From 1, as you read it: at your base, or else at trunk's tip.
    line: usize,
}

/// The index has the landings on each file. Imported history is walked.
struct Indexed<'a> {
    runner: &'a Runner,
    seed: ObjectId,
}

impl Operation for Why {
    const NAME: &str = "why";
    const RIGHT: Right = Right::Read;
    const IS_READ_ONLY: bool = true;
    type Reply = Answer;

    async fn call(self, agent: &mut Agent) -> Result<Answer, Problem> {
        let (path, runner) = (RepoPath::parse(&self.path)?, agent.runner.clone());
        let ends = agent.turn(|cycle, _, caller| {
            let colony = cycle.colony();
            let base =
                colony.member(&caller.name).and_then(|member| member.pin).unwrap_or(colony.tip()?).commit;
            Ok((base, colony.trunk.as_ref().map_or(base, |trunk| trunk.seed)))
        });
        let (base, seed) = ends.await?;
        offload(move || answer(&runner, base, seed, path, self.line)).await
    }
}

pub fn answer(
    runner: &Runner,
    base: ObjectId,
    seed: ObjectId,
    path: RepoPath,
    line: usize,
) -> Result<Answer, Problem> {
    let notes = runner.repository.target_of(&notes::notes_ref());
    let mut answer = notes::why::why(&runner.repository, &Indexed { runner, seed }, notes, base, path, line)?;
    let proposal = answer.note.as_ref().and_then(|note| note.proposal_id.parse().ok());
    answer.reverted_by =
        proposal.map(|id| runner.index.revert_of(id)).transpose()?.flatten().map(|id| id.to_string());
    answer.holds = answer.holds.map(|holds| holds && answer.reverted_by.is_none());
    Ok(answer)
}

impl Log for Indexed<'_> {
    fn edits<'a>(
        &'a self,
        from: ObjectId,
        path: &'a RepoPath,
    ) -> Result<Box<dyn Iterator<Item = Result<Edit>> + 'a>> {
        let Runner { repository, index, .. } = self.runner;
        let Some(position @ 1..) = index.position_of((&repository.commit(from)?).into())? else {
            return Ok(Box::new(Walk::new(repository, from, path)));
        };
        let landed = index.versions_until(path, position).map(|version| {
            let version = version?;
            let commit = index.outcome(version.proposal)?.and_then(|outcome| outcome.verdict.commit());
            Ok(commit.map(|commit| Edit { commit, replaced: version.replaced }))
        });
        Ok(Box::new(landed.filter_map(Result::transpose).chain(Walk::new(repository, self.seed, path))))
    }
}
