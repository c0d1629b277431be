use colony::{IntentId, Problem, ProblemKind, Right};
use config::limits;
use githost::{ObjectId, RepoPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::heads_up::{Moved, moved};
use super::{Agent, Operation};

/// Ask which of the files that you have read by other means have changed on trunk. Like any call, it keeps your lease.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// At most 256.
    #[serde(default)]
    reads: Vec<Read>,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    path: RepoPath,
    /// Left out for a file that was missing.
    blob: Option<ObjectId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    landed: Vec<Moved>,
    /// The one that you hold.
    intent_id: Option<IntentId>,
}

impl Operation for Check {
    const NAME: &str = "check";
    const RIGHT: Right = Right::Propose;
    const IS_READ_ONLY: bool = true;
    type Reply = Checked;

    async fn call(self, agent: &mut Agent) -> Result<Checked, Problem> {
        if self.reads.len() > limits::HEADS_UP_PATHS {
            let message = format!("reads has over {} entries", limits::HEADS_UP_PATHS);
            return Err(Problem::new(ProblemKind::TooLarge, message).then("ask in several calls"));
        }
        let checked = agent.turn(move |cycle, _, caller| {
            let landed = moved(cycle, self.reads.iter().map(|read| (&read.path, read.blob)))?;
            Ok(Checked { landed, intent_id: cycle.colony().lease_of(&caller.name).map(|lease| lease.intent) })
        });
        checked.await
    }
}
