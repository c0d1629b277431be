//! Git's wire protocol, versions 0 and 2, over HTTP and SSH.

mod advertise;
mod fetch;
mod hooks;
pub mod http;
mod lfs;
pub mod pkt;
mod push;
mod relay;
pub mod ssh;
mod stream;
mod visibility;

pub use hooks::{
    Credential, Denied, Direction, Hooks, Push, PushOffer, PushReport, RefResult, RefUpdate, Session,
};
use stream::{Input, Output};

use crate::{Error, Result};

pub use relay::Relay;

const AGENT: &str = concat!("agent=firetrident/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Version {
    V0,
    V2,
}

impl Version {
    /// From the `Git-Protocol` header or the `GIT_PROTOCOL` variable. Pushes only have version 0.
    fn choose(direction: Direction, asked: &str) -> Self {
        let asks_for_v2 = asked.split(':').any(|parameter| parameter == "version=2");
        if asks_for_v2 && direction == Direction::Fetch { Self::V2 } else { Self::V0 }
    }
}

/// One client's fetch or push, after the advertisement.
struct Conversation<S> {
    session: std::sync::Arc<S>,
    input: Input,
    output: Output,
    /// Whether the input is a single round, as over HTTP, rather than the whole exchange.
    is_stateless: bool,
}

impl<S: Session> Conversation<S> {
    /// Returns whether all went well. The client has been told of anything that did not.
    async fn run(mut self, direction: Direction, version: Version) -> bool {
        let outcome = match (direction, version) {
            (Direction::Push, _) => self.receive_push().await,
            (Direction::Fetch, Version::V0) => self.serve_v0().await,
            (Direction::Fetch, Version::V2) => self.serve_v2().await,
        };
        if let Err(error) = &outcome {
            self.output.fail(&error.report()).await;
        }
        outcome.is_ok()
    }
}

/// Runs work that may take long on a thread where it holds up no other connection.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The name in a path such as `'/demo.git'`.
fn repository_name(path: &str) -> &str {
    let path = path.trim_matches('\'').trim_matches('/');
    path.strip_suffix(".git").unwrap_or(path)
}

fn unexpected(line: &str) -> Error {
    let line: String = line.chars().take(100).collect();
    Error::invalid(format!("the server does not understand {line:?}"))
}

fn parse_id(hex: &str) -> Result<crate::ObjectId> {
    crate::ObjectId::from_hex(hex.as_bytes()).ok_or_else(|| unexpected(hex))
}
