//! The tools that anyone may call on a public colony.

use colony::Problem;
use serde_json::{Value, json};

use super::arguments::{self, RESUME_KEY};
use super::{Agent, Arguments, Tool};
use crate::Service;

impl Tool {
    /// Its schema for callers with no token, if they may call it.
    pub fn public_schema(&self) -> Option<Arguments> {
        let mut schema = self.is_public().then(|| Value::from(self.input_schema.clone()))?;
        schema["properties"].as_object_mut()?.shift_remove(RESUME_KEY);
        schema["properties"]["colony"] =
            json!({ "type": "string", "description": "The public colony's name." });
        let required = schema["required"].as_array().into_iter().flatten().cloned();
        schema["required"] = Value::from_iter([json!("colony")].into_iter().chain(required));
        schema.as_object().cloned()
    }

    fn is_public(&self) -> bool {
        ["read", "list", "search", "why"].contains(&self.name)
    }
}

impl Service {
    /// All such callers share one agent's budget in each colony.
    pub async fn call_public_tool(&self, tool: &Tool, mut arguments: Arguments) -> Result<Value, Problem> {
        if !tool.is_public() {
            return Err(Problem::forbidden(format!("{} needs a token", tool.name))
                .then("call read, list, search or why, or connect to /mcp"));
        }
        let Some(Value::String(colony)) = arguments.shift_remove("colony") else {
            return Err(Problem::validation("colony is needed").then("give the name of a public colony"));
        };
        match self.peer_for(&colony) {
            Some(peer) => peer.call_tool(&githost::wire::Credential::None, colony, tool, arguments).await,
            None => self.call_public_tool_here(&colony, tool, arguments).await,
        }
    }

    /// `tool` is a public one.
    pub(crate) async fn call_public_tool_here(
        &self,
        colony: &str,
        tool: &Tool,
        mut arguments: Arguments,
    ) -> Result<Value, Problem> {
        let unknown = |_| Problem::not_found("there is no public colony of that name").then("check the name");
        let access = self.enter_publicly(colony).await.map_err(unknown)?;
        let runner = access.running().await?;
        runner.charge(&access.caller.name, false)?;
        arguments::coerce(&mut arguments, &tool.input_schema);
        (tool.call)(Agent { access, runner, resume_key: None, heads_up: None }, arguments).await
    }
}
