use colony::{IntentId, Problem, Right};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};

/// Report that the intent which you hold cannot be done as written, or is done already, instead of
/// working around it. It then waits for a person, and you are free to take another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Escalate {
    /// What stands in the way, and what a person could do about it.
    report: String,
    /// The one that you hold if not given.
    intent_id: Option<IntentId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Escalated {
    intent_id: IntentId,
    /// Whether you had reported it already.
    replayed: bool,
}

impl Operation for Escalate {
    const NAME: &str = "escalate";
    const RIGHT: Right = Right::Propose;
    type Reply = Escalated;

    async fn call(self, agent: &mut Agent) -> Result<Escalated, Problem> {
        let escalated = agent.turn(move |cycle, _, caller| {
            let member = cycle.colony().member(&caller.name);
            let last = member.and_then(|member| {
                member.lease.as_ref().map(|lease| lease.intent).or(member.former.map(|(id, _)| id))
            });
            let intent_id = self
                .intent_id
                .or(last)
                .ok_or_else(|| Problem::conflict("you hold no intent").then("call take"))?;
            let events = cycle.colony().escalate(
                &caller.name,
                intent_id,
                &self.report,
                &cycle.past([intent_id])?,
                cycle.now(),
            )?;
            let replayed = events.is_empty();
            cycle.record_all(events)?;
            Ok(Escalated { intent_id, replayed })
        });
        escalated.await
    }
}
