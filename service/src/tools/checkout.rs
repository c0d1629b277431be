use colony::{Event, Problem, Right};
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
}

impl Operation for Checkout {
    const NAME: &str = "checkout";
    const RIGHT: Right = Right::Propose;
    type Reply = CheckedOut;

    async fn call(self, agent: &mut Agent) -> Result<CheckedOut, Problem> {
        let checked_out = agent.turn(|cycle, _, caller| {
            let base = cycle.colony().tip()?;
            cycle.record(Event::Pinned { agent: caller.name.clone(), base, is_checkout: true })?;
            Ok(CheckedOut { base: base.commit })
        });
        checked_out.await
    }
}
