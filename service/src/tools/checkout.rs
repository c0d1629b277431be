use colony::{Event, Lesson, Problem, Right};
use githost::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};

/// Move your base to trunk's tip, keeping your intent. A file that you read and that has changed
/// stays stale until you read it again; headsUp lists those.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checkout {}

#[derive(Serialize, JsonSchema)]
pub struct CheckedOut {
    base: ObjectId,
    /// Facts that other agents have left.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    guide: Vec<Lesson>,
}

impl Operation for Checkout {
    const NAME: &str = "checkout";
    const RIGHT: Right = Right::Propose;
    type Reply = CheckedOut;

    async fn call(self, agent: &mut Agent) -> Result<CheckedOut, Problem> {
        let checked_out = agent.turn(|cycle, _, caller| {
            let base = cycle.colony().tip()?;
            cycle.record(Event::Pinned { agent: caller.name.clone(), base, is_checkout: true })?;
            let colony = cycle.colony();
            let held = colony.lease_of(&caller.name).and_then(|lease| colony.intent(lease.intent));
            Ok(CheckedOut {
                base: base.commit,
                guide: colony.guide(held.map_or(&[], |it| &it.intent.footprint)),
            })
        });
        checked_out.await
    }
}
