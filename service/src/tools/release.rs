use colony::{IntentId, Problem, Right};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};

/// Give back your intent for others to take, and drop your base and your read set. If the intent
/// cannot be done as written, call escalate instead.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {}

#[derive(Serialize, JsonSchema)]
pub struct Released {
    /// The intent that you held.
    released: Option<IntentId>,
}

impl Operation for Release {
    const NAME: &str = "release";
    const RIGHT: Right = Right::Propose;
    type Reply = Released;

    async fn call(self, agent: &mut Agent) -> Result<Released, Problem> {
        let released = agent.turn(|cycle, _, caller| {
            let released = cycle.colony().lease_of(&caller.name).map(|lease| lease.intent);
            cycle.record_all(cycle.colony().release(&caller.name))?;
            Ok(Released { released })
        });
        released.await
    }
}
