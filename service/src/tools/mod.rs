//! What an agent can do without git: one typed operation a file, and a table through which any door
//! calls them with JSON.

mod agent;
mod arguments;
mod check;
mod checkout;
mod declare;
mod escalate;
mod heads_up;
mod impact;
mod inbox;
mod join;
mod list;
mod propose;
mod public;
mod read;
mod release;
mod search;
mod sense;
mod take;
mod think;
pub(crate) mod why;

use std::sync::LazyLock;
use std::time::Duration;

use agent::Agent;
use colony::{Problem, Right};
use config::limits;
use futures_util::future::BoxFuture;
use githost::wire::Credential;
pub use heads_up::HeadsUp;
pub use impact::Reached;
use schemars::{JsonSchema, Schema, SchemaGenerator};
pub(crate) use search::Searches;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
pub use think::Thought;

use crate::Service;

pub type Arguments = Map<String, Value>;

/// A tool's arguments. Their doc comment is its description.
trait Operation: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const RIGHT: Right;
    /// Whether it leaves the colony's code and intents as they are.
    const IS_READ_ONLY: bool = false;
    type Reply: Serialize + JsonSchema;

    fn call(self, agent: &mut Agent) -> impl Future<Output = Result<Self::Reply, Problem>> + Send;
}

pub struct Tool {
    pub name: &'static str,
    pub description: String,
    pub is_read_only: bool,
    /// Plain and inlined, since some clients hide every tool when one schema is not.
    pub input_schema: Arguments,
    pub output_schema: fn(&mut SchemaGenerator) -> Schema,
    call: fn(Agent, Arguments) -> BoxFuture<'static, Result<Value, Problem>>,
}

/// Every reply is its own fields, and then anything that the agent should know about its work.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct Reply<T> {
    #[serde(flatten)]
    reply: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    heads_up: Option<HeadsUp>,
}

pub static TOOLS: LazyLock<[Tool; 14]> = LazyLock::new(|| {
    [
        Tool::of::<join::Join>(),
        Tool::of::<sense::Sense>(),
        Tool::of::<take::Take>(),
        Tool::of::<checkout::Checkout>(),
        Tool::of::<read::Read>(),
        Tool::of::<list::List>(),
        Tool::of::<search::Search>(),
        Tool::of::<impact::Impact>(),
        Tool::of::<why::Why>(),
        Tool::of::<propose::Propose>(),
        Tool::of::<inbox::Inbox>(),
        Tool::of::<release::Release>(),
        Tool::of::<escalate::Escalate>(),
        Tool::of::<declare::Declare>(),
    ]
});

/// What launchers and the built-in agent call beside those. No model is offered them.
pub static LAUNCHER_TOOLS: LazyLock<[Tool; 2]> =
    LazyLock::new(|| [Tool::of::<check::Check>(), Tool::of::<think::Think>()]);

impl Tool {
    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
            let names = TOOLS.each_ref().map(|tool| tool.name).join(", ");
            Problem::not_found(format!("there is no tool called {:?}", colony::text::line(name)))
                .then(format!("call one of {names}"))
        })
    }

    /// Among those of launchers too.
    pub(crate) fn any_named(name: &str) -> Result<&'static Self, Problem> {
        LAUNCHER_TOOLS.iter().find(|tool| tool.name == name).map_or_else(|| Self::named(name), Ok)
    }

    fn is_join(&self) -> bool {
        self.name == <join::Join as Operation>::NAME
    }

    fn of<T: Operation>() -> Self {
        let (description, input_schema) = arguments::schema::<T>();
        Self {
            name: T::NAME,
            description,
            is_read_only: T::IS_READ_ONLY,
            input_schema,
            output_schema: SchemaGenerator::subschema_for::<Reply<T::Reply>>,
            call: |mut agent, arguments| {
                Box::pin(async move {
                    agent.access.caller.require(T::RIGHT)?;
                    let reply = arguments::parse::<T>(arguments)?.call(&mut agent).await?;
                    Ok(serde_json::to_value(Reply { reply, heads_up: agent.heads_up })
                        .expect("a reply always encodes"))
                })
            },
        }
    }
}

impl Service {
    /// Calls a tool as the holder of `credential`, or as the joined agent whose `resumeKey` is among the
    /// arguments. `colony` is given by a door whose address names one.
    pub async fn call_tool(
        &self,
        credential: &Credential,
        colony: Option<&str>,
        tool: &Tool,
        mut arguments: Arguments,
    ) -> Result<Value, Problem> {
        arguments::coerce(&mut arguments, &tool.input_schema);
        let of_call = || Agent::colony_of(self, credential, &arguments, tool.is_join());
        let colony = colony.map_or_else(of_call, |named| Ok(named.into()))?;
        match self.peer_for(&colony) {
            // Boxed, since thousands of calls wait at once, and each would be as large as this.
            Some(peer) if !matches!(credential, Credential::None) => {
                Box::pin(peer.call_tool(credential, colony, tool, arguments)).await
            }
            _ => self.call_tool_here(credential, &colony, tool, arguments).await,
        }
    }

    pub(crate) async fn call_tool_here(
        &self,
        credential: &Credential,
        colony: &str,
        tool: &Tool,
        mut arguments: Arguments,
    ) -> Result<Value, Problem> {
        let agent = Agent::identify(self, credential, colony, &mut arguments, tool.is_join()).await?;
        (tool.call)(agent, arguments).await
    }
}

impl crate::Access {
    /// Calls a tool from inside the server.
    pub async fn call_tool(&self, tool: &Tool, mut arguments: Arguments) -> Result<Value, Problem> {
        arguments::coerce(&mut arguments, &tool.input_schema);
        let runner = self.running().await?;
        runner.charge(&self.caller.name, false)?;
        (tool.call)(Agent { access: self.clone(), runner, resume_key: None, heads_up: None }, arguments).await
    }
}

/// A `wait` argument, cut to what a client will sit through.
fn waiting(seconds: Option<f64>, default: Duration) -> Result<Duration, Problem> {
    let Some(seconds) = seconds else { return Ok(default) };
    Duration::try_from_secs_f64(seconds.min(limits::TOOL_WAIT.as_secs_f64()))
        .map_err(|_| Problem::validation("wait is a number of seconds, from 0 to 45"))
}
