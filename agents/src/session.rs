//! One agent's calls to its colony, which outlast a restart of the server.

use std::sync::Arc;
use std::time::Duration;

use colony::{AgentName, Problem};
use config::limits;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use service::ops::Status;
use tokio::time::{Instant, sleep};

use crate::cannot;

/// A way into one colony.
pub trait Door: Send + Sync {
    fn call<'a>(&'a self, tool: &'a str, arguments: &'a Value) -> BoxFuture<'a, Result<Value, Problem>>;

    fn status(&self) -> BoxFuture<'_, Result<Status, Problem>>;
}

#[derive(Clone)]
pub struct Session {
    pub name: AgentName,
    door: Arc<dyn Door>,
    /// Null where the door itself says who is calling.
    resume_key: Value,
}

impl Session {
    pub fn new(door: Arc<dyn Door>, name: AgentName) -> Self {
        Self { name, door, resume_key: Value::Null }
    }

    /// Becomes a further agent under the door's token.
    pub async fn join(door: Arc<dyn Door>, name: &str) -> Result<Self, Problem> {
        let mut joined: Value = patiently(async || door.call("join", &json!({ "name": name })).await).await?;
        let name = joined["agentId"].as_str().unwrap_or_default().parse()?;
        Ok(Self { name, door, resume_key: joined["resumeKey"].take() })
    }

    /// Every tool is safe to repeat, so one that may yet succeed is.
    pub async fn call<T: DeserializeOwned>(&self, tool: &str, mut arguments: Value) -> Result<T, Problem> {
        arguments["resumeKey"] = self.resume_key.clone();
        let reply = patiently(|| self.door.call(tool, &arguments)).await?;
        serde_json::from_value(reply).map_err(cannot(format!("read the answer to {tool}")))
    }

    pub(crate) async fn status(&self) -> Result<Status, Problem> {
        patiently(|| self.door.status()).await
    }
}

async fn patiently<T, F: Future<Output = Result<T, Problem>>>(call: impl Fn() -> F) -> Result<T, Problem> {
    let mut since = Instant::now();
    loop {
        let problem = match call().await {
            Ok(reply) => return Ok(reply),
            Err(problem) => problem,
        };
        if problem.kind == colony::ProblemKind::RateLimit {
            since = Instant::now();
        }
        match problem.retry_after().filter(|_| since.elapsed() < limits::SERVER_PATIENCE) {
            Some(pause) => sleep(pause.max(Duration::from_millis(10))).await,
            None => return Err(problem),
        }
    }
}
