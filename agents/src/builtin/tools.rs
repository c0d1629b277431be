//! The tools that the built-in agent's model is offered.

use colony::Problem;
use models::{ToolCall, ToolSpec};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use service::tools::Tool;

/// The server's own, which look at trunk and not at the model's edits.
const PASSED_ON: [&str; 3] = ["list", "search", "impact"];

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Action {
    Read {
        path: String,
        start_line: Option<usize>,
    },
    Write {
        path: String,
        content: String,
    },
    Replace {
        path: String,
        find: String,
        replace: String,
    },
    Delete {
        path: String,
    },
    Propose {
        summary: String,
        not_verified: Option<String>,
        lesson: Option<String>,
    },
    Escalate {
        report: String,
    },
    #[serde(skip)]
    Ask(String, Value),
}

impl Action {
    pub fn of(ToolCall { name, arguments, .. }: &ToolCall) -> Result<Self, Problem> {
        if PASSED_ON.contains(&name.as_str()) && arguments.is_object() {
            return Ok(Self::Ask(name.clone(), arguments.clone()));
        }
        serde_json::from_value(json!({ "name": name, "arguments": arguments }))
            .map_err(|cause| Problem::validation(cause.to_string()))
    }
}

pub fn specs() -> Vec<ToolSpec> {
    let own = [
        (
            "read",
            "Read a file, with your edits. A long one is cut; go on from startLine.",
            "path",
            "startLine",
        ),
        (
            "write",
            "Create a file, or give all of the new text of one that you have read.",
            "path content",
            "",
        ),
        ("replace", "Replace text that stands in a file exactly once.", "path find replace", ""),
        ("delete", "Delete a file.", "path", ""),
        (
            "propose",
            "Hand in your edits. summary is the commit message, and notVerified what you could not check. lesson is one surprising \
             fact about this code that would have shortened your work, if there is one.",
            "summary",
            "notVerified lesson",
        ),
        ("escalate", "Tell a person why the task cannot be done as written.", "report", ""),
    ];
    let own = own.map(|(name, description, required, optional)| {
        let kind = |field| json!({ "type": if field == "startLine" { "integer" } else { "string" } });
        let fields = required.split(' ').chain(optional.split_whitespace());
        let properties: Map<_, _> = fields.map(|field| (field.to_owned(), kind(field))).collect();
        let schema = json!({ "type": "object", "properties": properties, "required": Vec::from_iter(required.split(' ')) });
        ToolSpec { name: name.into(), description: description.into(), schema }
    });
    let passed_on = PASSED_ON.into_iter().flat_map(Tool::named).map(|tool| {
        let mut schema = Value::from(tool.input_schema.clone());
        schema["properties"].as_object_mut().map(|fields| fields.shift_remove("resumeKey"));
        ToolSpec { name: tool.name.into(), description: tool.description.clone(), schema }
    });
    own.into_iter().chain(passed_on).collect()
}
