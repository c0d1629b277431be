use colony::{AgentName, ColonyName, Problem, ProblemKind, Right};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Operation};

/// Become a further agent under your token, with its own intent and read set. You need this only if
/// several agents share one token, or to have your model recorded. Pass the resumeKey that it returns
/// with every later call, and keep it out of commits. With a resumeKey, resumes that agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Join {
    /// Letters, digits, - and _. A number is added if it is taken.
    name: Option<String>,
    /// The model that you are, for the lineage.
    model: Option<String>,
    /// Needed only with the server's admin token.
    colony: Option<ColonyName>,
    /// With resumeKey: the agent to resume.
    agent_id: Option<AgentName>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Joined {
    agent_id: AgentName,
    resume_key: String,
    colony: ColonyName,
}

impl Operation for Join {
    const NAME: &str = "join";
    const RIGHT: Right = Right::Propose;
    type Reply = Joined;

    async fn call(self, agent: &mut Agent) -> Result<Joined, Problem> {
        let (colony, is_resumed) = (agent.access.colony.clone(), agent.resume_key.is_some());
        if self.colony.is_some_and(|named| named != colony) {
            return Err(Problem::validation(format!("colony: this address serves {colony}")));
        }
        if self.agent_id.is_some_and(|named| !is_resumed || named != agent.access.caller.name) {
            let message = "agentId resumes an agent only together with that agent's resumeKey";
            return Err(Problem::new(ProblemKind::Auth, message)
                .then("call join without agentId to become a new agent"));
        }
        let joined = agent.turn(move |cycle, _, caller| {
            if is_resumed {
                return Ok(caller.name.clone());
            }
            let (name, events) = cycle.colony().join(
                &caller.name,
                self.name.as_deref(),
                self.model.as_deref(),
                cycle.now(),
            )?;
            cycle.record_all(events)?;
            Ok(name)
        });
        let agent_id = joined.await?;
        // A heads-up would be the parent's.
        agent.heads_up.take_if(|_| !is_resumed);
        Ok(Joined {
            resume_key: agent.access.service.0.keys.passes.resume_key(&colony, &agent_id),
            agent_id,
            colony,
        })
    }
}
