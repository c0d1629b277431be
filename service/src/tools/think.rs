use std::sync::Arc;

use colony::{AgentName, Problem, ProblemKind, Right};
use models::{Conversation, Failure, Money, Turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};
use crate::engine::Cycle;
use crate::runner::Runner;

/// Have the colony's own model take the next turn for the intent that you hold. The call is priced against
/// the spend cap, and the landing's note has the model as observed. It takes an owner's token.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Think {
    conversation: Conversation,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Thought {
    /// Null if the model gave no answer.
    pub turn: Option<Turn>,
    /// Then, why.
    pub failure: Option<String>,

    pub usd: Money,
}

impl Operation for Think {
    const NAME: &str = "think";
    const RIGHT: Right = Right::Propose;
    type Reply = Thought;

    async fn call(self, agent: &mut Agent) -> Result<Thought, Problem> {
        agent.access.require_owners_credential()?;
        // The call is paid for even if its caller goes away.
        let call =
            tokio::spawn(think(agent.runner.clone(), agent.access.caller.name.clone(), self.conversation));
        let thought = call.await.map_err(|cause| Problem::server(cause.to_string()))??;
        // Trunk may have moved while the model was thinking.
        agent.turn(|_, _, _| Ok(thought)).await
    }
}

async fn think(
    runner: Arc<Runner>,
    agent: AgentName,
    conversation: Conversation,
) -> Result<Thought, Problem> {
    let bytes = conversation.bytes();
    let (reservation, name) = runner.submit(move |cycle, _| reserve(cycle, &agent, bytes)).await?;
    let Some(model) = runner.models.get(&name) else { unreachable!("it was found among these") };
    let (turn, bill) = model.converse(&conversation).await;
    runner.submit(move |cycle, _| Ok(cycle.pay(reservation, bill).map(drop)?)).await?;
    let failure =
        |(Failure::Outage(cause) | Failure::Unusable(cause)): &Failure| format!("the model {name} {cause}");
    Ok(Thought { failure: turn.as_ref().err().map(failure), turn: turn.ok(), usd: bill.usd })
}

/// Chooses the model, and reserves what it can cost.
fn reserve(cycle: &mut Cycle<'_>, agent: &AgentName, bytes: usize) -> Result<(u64, String), Problem> {
    cycle.hear_from(agent);
    let colony = cycle.colony();
    let held = colony.lease_of(agent).and_then(|lease| colony.intent(lease.intent));
    let held = held.ok_or_else(|| Problem::not_found("you hold no intent").then("call take"))?;
    let name = colony.policy.agents.model_after(held.returns).to_owned();
    let model = cycle.models().get(&name).ok_or_else(|| {
        Problem::conflict("the built-in agent has no model")
            .then("name one of the server's with `ft policy COLONY --set agents.model=NAME`")
    })?;
    if bytes > model.settings.prompt_bytes as usize {
        let message = format!("the conversation is over {name}'s prompt_bytes");
        return Err(Problem::new(ProblemKind::TooLarge, message).then("split the intent"));
    }
    Ok((cycle.reserve(agent, held.intent.id, &name, model.most_cost_of(bytes))?, name))
}
