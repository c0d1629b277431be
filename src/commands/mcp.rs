use std::sync::Arc;

use colony::{ColonyName, Problem};
use mcp::Backend;
use serde_json::{Value, json};
use service::ops::Identity;
use service::tools::{Arguments as ToolArguments, Tool};
use tokio::sync::Mutex;

use crate::client::Client;

#[derive(clap::Args)]
pub struct Arguments {
    /// The colony [default: the token's]
    colony: Option<ColonyName>,
    /// This agent's name, after the token's [default: agent, and a number]
    #[arg(long)]
    name: Option<String>,
    /// The model that drives it, for the lineage
    #[arg(long)]
    model: Option<String>,
}

/// Passes tool calls on to the server, as an agent of this process's own.
struct Relay {
    client: Client,
    arguments: Arguments,
    session: Arc<Mutex<Session>>,
}

#[derive(Default)]
struct Session {
    colony: Option<ColonyName>,
    /// Null for a token that can only read, and so cannot join.
    resume_key: Option<Value>,
    /// Whether the client has been shown it.
    is_key_known: bool,
}

pub async fn run(arguments: Arguments) -> Result<(), Problem> {
    let session = Arc::new(Mutex::default());
    let relay = Relay { client: Client::connect()?, arguments, session: session.clone() };
    let served = mcp::serve_stream(relay, tokio::io::stdin(), tokio::io::stdout()).await;
    // Nobody can resume an agent whose key was never shown, so its intent goes back at once.
    if let Session { colony: Some(colony), resume_key: Some(key @ Value::String(_)), is_key_known: false } =
        &*session.lock().await
    {
        let _ = Client::connect()?
            .post::<Value>(&format!("colonies/{colony}/release"), &json!({ "resumeKey": key }))
            .await;
    }
    served
}

impl Relay {
    /// The server is first needed here, so a client can start before it does.
    async fn colony(&self, session: &mut Session) -> Result<ColonyName, Problem> {
        if let Some(colony) = &session.colony {
            return Ok(colony.clone());
        }
        let Identity { colony, caller } = self.client.get("me").await?;
        let colony = self.arguments.colony.clone().or(colony);
        let colony = colony.ok_or_else(|| {
            Problem::validation("the admin token belongs to no one colony").then("run `ft mcp <colony>`")
        })?;
        session.resume_key = (!caller.role.has(colony::Right::Propose)).then_some(Value::Null);
        Ok(session.colony.insert(colony).clone())
    }
}

impl Backend for Relay {
    async fn call(&self, tool: &'static Tool, mut arguments: ToolArguments) -> Result<Value, Problem> {
        let mut session = self.session.lock().await;
        let colony = self.colony(&mut session).await?;
        let has_key = arguments.get("resumeKey").is_some_and(Value::is_string);
        let renames = tool.name == "join"
            && !has_key
            && ["name", "model"].iter().any(|key| arguments.get(*key).is_some_and(Value::is_string));
        if renames && !session.is_key_known && session.resume_key.as_ref().is_some_and(Value::is_string) {
            return Err(Problem::conflict("this process became an agent at its first call")
                .then("go on without join; to name it, start `ft mcp` with --name and --model"));
        }
        if tool.name == "join" || (session.resume_key.is_none() && !has_key) {
            // A join by the client names this process's agent, or has it become an earlier one.
            let mut join = json!({ "name": self.arguments.name, "model": self.arguments.model, "resumeKey": session.resume_key });
            arguments
                .iter()
                .filter(|_| tool.name == "join")
                .for_each(|(name, value)| join[name] = value.clone());
            let joined: Value = self.client.post(&format!("colonies/{colony}/join"), &join).await?;
            session.resume_key = Some(joined["resumeKey"].clone());
            if tool.name == "join" {
                session.is_key_known = true;
                return Ok(joined);
            }
        }
        if !has_key {
            arguments.insert("resumeKey".into(), session.resume_key.clone().into());
        }
        drop(session);
        self.client.post(&format!("colonies/{colony}/{}", tool.name), &arguments).await
    }
}
