//! What agent programs send to a hook. One reader serves them all, since some run one another's hooks.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::files_read_by;

pub struct Payload(Value);

impl Payload {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let value: Value =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok()?;
        (value["hook_event_name"].is_string() || value["tool_name"].is_string()).then_some(Self(value))
    }

    /// Where the program is working.
    pub fn folder(&self) -> &Path {
        let named = [&self.0["cwd"], &self.0["workspace_roots"][0]].into_iter().filter_map(Value::as_str);
        Path::new(named.clone().find(|folder| !folder.is_empty()).unwrap_or("."))
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let tool = self.0["tool_name"].as_str().or(self.0["hook_event_name"].as_str()).unwrap_or_default();
        files_of_call(tool, self.0.get("tool_input").unwrap_or(&self.0), self.folder())
    }

    /// What to print so that the model hears `news`. `None` if this event passes nothing on.
    pub fn reply(&self, news: impl FnOnce() -> Option<String>) -> Option<Value> {
        match self.0["hook_event_name"].as_str()? {
            event @ ("PostToolUse" | "PostToolUseFailure" | "AfterTool") => Some(
                json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": news()? } }),
            ),
            "postToolUse" => Some(json!({ "additional_context": news()? })),
            _ => None,
        }
    }
}

/// The files that one call of a program's tool reads.
pub(crate) fn files_of_call(tool: &str, input: &Value, folder: &Path) -> Vec<PathBuf> {
    let tool = tool.to_lowercase();
    if let Some(command) = input["command"].as_str() {
        return files_read_by(command, folder);
    } else if tool.starts_with("mcp") || !["read", "view", "grep"].iter().any(|it| tool.contains(it)) {
        return Vec::new();
    }
    let single = ["file_path", "filePath", "absolute_path", "target_file", "path"].map(|key| &input[key]);
    let listed = ["paths", "include"].into_iter().filter_map(|key| input[key].as_array()).flatten();
    let paths = single.into_iter().chain(listed).filter_map(Value::as_str).filter(|path| !path.contains('*'));
    paths.map(|path| folder.join(path)).collect()
}
