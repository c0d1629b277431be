use colony::Problem;
use githost::wire::Credential;
use githost::wire::ssh::Commands;
use serde_json::Value;
use service::Service;
use service::tools::{Arguments, Tool};
use tokio::io::DuplexStream;

use crate::door::{Backend, serve_stream};

struct KeyHolder {
    service: Service,
    credential: Credential,
    colony: String,
}

impl Backend for KeyHolder {
    async fn call(&self, tool: &'static Tool, arguments: Arguments) -> Result<Value, Problem> {
        self.service.refresh().await?;
        self.service.call_tool(&self.credential, Some(&self.colony), tool, arguments).await
    }
}

/// `ssh git@host mcp <colony>`, which acts as the key's holder.
#[derive(Clone)]
pub struct SshCommands(pub Service);

impl Commands for SshCommands {
    async fn run(&self, credential: Credential, command: &str, stream: DuplexStream) -> Result<(), String> {
        let ["mcp", colony] = command.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(
                "your key is accepted, but this server offers git and `mcp <colony>`, not a shell".into()
            );
        };
        self.0.enter(colony, &credential).map_err(|problem| problem.to_string())?;
        let (input, output) = tokio::io::split(stream);
        let backend = KeyHolder { service: self.0.clone(), credential, colony: colony.to_owned() };
        serve_stream(backend, input, output).await.map_err(|problem| problem.to_string())
    }
}
