use colony::{AgentName, Area, IntentId, Problem, Right, Sensed};
use config::limits;
use githost::{ObjectId, RepoPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};

/// Look at the field: the strongest needs, who holds what, and where work has lately landed, gone
/// back or been rejected. Changes nothing. You need not call this before take.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sense {
    /// A file, folder or glob to look at. The whole tree if not given.
    path: Option<Area>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    agent_id: AgentName,
    /// The intent that you hold.
    holding: Option<IntentId>,
    tip: Option<ObjectId>,
    paused: bool,
    #[serde(flatten)]
    marks: Sensed,
}

impl Operation for Sense {
    const NAME: &str = "sense";
    const RIGHT: Right = Right::Read;
    const IS_READ_ONLY: bool = true;
    type Reply = Field;

    async fn call(self, agent: &mut Agent) -> Result<Field, Problem> {
        let area = self.path.unwrap_or_else(|| RepoPath::default().into());
        let sensed = agent.turn(move |cycle, _, caller| {
            let colony = cycle.colony();
            Ok(Field {
                agent_id: caller.name.clone(),
                holding: colony.lease_of(&caller.name).map(|lease| lease.intent),
                tip: colony.tip().ok().map(|tip| tip.commit),
                paused: colony.is_paused,
                marks: colony.sense(&area, limits::TOOL_LIST_ITEMS, cycle.now()),
            })
        });
        sensed.await
    }
}
