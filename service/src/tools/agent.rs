use std::sync::Arc;

use colony::{Caller, Problem, ProblemKind, Right, Role};
use githost::wire::Credential;
use serde_json::Value;

use super::arguments::RESUME_KEY;
use super::{Arguments, HeadsUp};
use crate::engine::Cycle;
use crate::runner::{Runner, Watchers};
use crate::{Access, Service};

/// The agent on whose behalf one tool call runs.
pub struct Agent {
    pub access: Access,
    pub runner: Arc<Runner>,
    /// The key that it came with, if it is a joined agent.
    pub resume_key: Option<String>,
    /// As of its last turn.
    pub heads_up: Option<HeadsUp>,
}

impl Agent {
    /// The colony that a call is for, if its door's address names none.
    pub fn colony_of(
        service: &Service,
        credential: &Credential,
        arguments: &Arguments,
        is_join: bool,
    ) -> Result<String, Problem> {
        if let Some(joined) = arguments.get("colony").and_then(Value::as_str).filter(|_| is_join) {
            return Ok(joined.into());
        } else if let Some(key) = resume_key(arguments) {
            return Ok(service.0.keys.passes.resumed(key).ok_or_else(wrong_key)?.0.to_string());
        }
        service.identify(credential)?.colony.map(|colony| colony.to_string()).ok_or_else(|| {
            Problem::validation("the admin token belongs to no one colony")
                .then("call join with colony, and pass its resumeKey from then on")
        })
    }

    /// Takes out of `arguments` those that say who is calling, and charges the call to that agent.
    pub async fn identify(
        service: &Service,
        credential: &Credential,
        colony: &str,
        arguments: &mut Arguments,
        is_join: bool,
    ) -> Result<Self, Problem> {
        let resume_key = resume_key(arguments).map(String::from);
        arguments.shift_remove(RESUME_KEY);
        let resumed = resume_key
            .as_ref()
            .map(|key| service.0.keys.passes.resumed(key).ok_or_else(wrong_key))
            .transpose()?;
        let mut access = service.enter(colony, credential)?;
        if let Some((colony, name)) = resumed {
            if colony != access.colony || name.root() != access.caller.name {
                return Err(wrong_key());
            }
            access.caller.require(Right::Propose)?;
            access.caller = Caller { name, role: Role::Agent };
        }
        let runner = access.running().await?;
        runner.charge(&access.caller.name, is_join && resume_key.is_none())?;
        Ok(Self { access, runner, resume_key, heads_up: None })
    }

    /// Runs `job` in the colony's loop. That also keeps the agent's claim fresh, and updates its heads-up.
    pub async fn turn<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&mut Cycle<'_>, &mut Watchers, &Caller) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let caller = self.access.caller.clone();
        let turn = self.runner.submit(move |cycle, watchers| {
            cycle.hear_from(&caller.name);
            Ok((job(cycle, watchers, &caller)?, HeadsUp::of(cycle, &caller.name)?))
        });
        let (result, heads_up) = turn.await?;
        self.heads_up = heads_up;
        Ok(result)
    }
}

fn resume_key(arguments: &Arguments) -> Option<&str> {
    arguments.get(RESUME_KEY)?.as_str().map(str::trim).filter(|key| !key.is_empty())
}

fn wrong_key() -> Problem {
    Problem::new(ProblemKind::Auth, "that resumeKey is not one of this token's agents")
        .then("call join without it to become a new agent")
}
