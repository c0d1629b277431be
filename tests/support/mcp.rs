//! An agent that calls tools over MCP's HTTP transport.

use serde_json::{Value, json};

use super::server::{Server, request};

#[derive(Clone)]
pub struct Mcp {
    address: String,
    token: String,
    resume_key: Value,
}

impl Server {
    pub fn mcp(&self, name: &str) -> Mcp {
        self.mcp_with(&self.token(name, "agent"))
    }

    pub fn mcp_with(&self, token: &str) -> Mcp {
        Mcp { address: self.http.clone(), token: token.into(), resume_key: Value::Null }
    }
}

impl Mcp {
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        let token = format!("Authorization: Bearer {}", self.token);
        let answer = request(
            &self.address,
            &["POST /mcp", "Host: localhost", &token, "Content-Type: application/json"],
            body.as_bytes(),
        );
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.contains(" 200 ") && head.contains("content-length"), "{answer}");
        serde_json::from_str::<Value>(body).unwrap()["result"].take()
    }

    pub fn try_call(&self, tool: &str, mut arguments: Value) -> Result<Value, Value> {
        arguments["resumeKey"] = self.resume_key.clone();
        let mut result = self.rpc("tools/call", json!({ "name": tool, "arguments": arguments }));
        let mut content = result["structuredContent"].take();
        assert_eq!(result["content"][0]["text"], content.to_string());
        if result["isError"] == true { Err(content["error"].take()) } else { Ok(content) }
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, arguments).unwrap()
    }

    /// The refusal as `kind: message; next`.
    #[track_caller]
    pub fn error(&self, tool: &str, arguments: Value) -> String {
        let error = self.try_call(tool, arguments).unwrap_err();
        format!(
            "{}: {}; {}",
            error["kind"].as_str().unwrap(),
            error["message"].as_str().unwrap(),
            error["next"].as_str().unwrap()
        )
    }

    pub fn join(&self, arguments: Value) -> Self {
        Self { resume_key: self.call("join", arguments)["resumeKey"].take(), ..self.clone() }
    }

    pub fn take(&self) -> Value {
        self.call("take", json!({}))
    }

    pub fn read(&self, path: &str) -> Value {
        self.call("read", json!({ "path": path }))
    }

    pub fn change(path: &str, content: &str) -> Value {
        json!({ "summary": "Change", "files": [{ "path": path, "content": content }] })
    }

    #[track_caller]
    pub fn propose(&self, path: &str, content: &str) -> Value {
        self.call("propose", Self::change(path, content))
    }
}
