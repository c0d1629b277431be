use colony::Problem;
use serde_json::{Value, json};

/// A joined agent that calls MCP tools over HTTP, on a connection of its own.
pub struct ToolCaller {
    http: reqwest::Client,
    url: String,
    token: String,
    resume_key: Value,
}

impl ToolCaller {
    /// `url` is the server's.
    pub async fn join(http: reqwest::Client, url: &str, token: &str, name: &str) -> Result<Self, Problem> {
        let mut caller =
            Self { http, url: format!("{url}/mcp"), token: token.to_owned(), resume_key: Value::Null };
        caller.resume_key =
            caller.call("join", json!({ "name": name, "model": "synthetic" })).await?["resumeKey"].take();
        Ok(caller)
    }

    pub async fn call(&self, tool: &str, mut arguments: Value) -> Result<Value, Problem> {
        arguments["resumeKey"] = self.resume_key.clone();
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } });
        let request = self
            .http
            .post(&self.url)
            .bearer_auth(&self.token)
            .header("mcp-protocol-version", "2025-06-18")
            .json(&body);
        let reply = async { request.send().await?.error_for_status()?.json::<Value>().await };
        let mut reply = reply.await.map_err(|cause| Problem::server(format!("{tool} failed: {cause}")))?;
        match reply["result"]["structuredContent"].take() {
            Value::Object(result) if !result.contains_key("error") => Ok(result.into()),
            _ => Err(Problem::server(format!("{tool} was refused: {reply}"))),
        }
    }
}
