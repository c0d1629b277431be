//! A conversation in which a model calls tools.

use genai::chat::{self, ChatMessage, ChatRequest, ChatResponse, ContentPart, ToolResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    pub instructions: String,
    pub tools: Vec<ToolSpec>,
    pub messages: Vec<Message>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Message {
    User(String),
    /// A turn of the model's, and the result of each of its calls.
    Model {
        turn: Turn,
        results: Vec<String>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    /// What Gemini must be given back with the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signatures: Option<Vec<String>>,
}

impl Conversation {
    pub fn bytes(&self) -> usize {
        serde_json::to_vec(self).map_or(0, |json| json.len())
    }

    pub(crate) fn request(&self) -> ChatRequest {
        let tool = |tool: &ToolSpec| {
            chat::Tool::new(tool.name.as_str())
                .with_description(&tool.description)
                .with_schema(tool.schema.clone())
        };
        ChatRequest::new(self.messages.iter().flat_map(Message::sent).collect())
            .with_system(&self.instructions)
            .with_tools(self.tools.iter().map(tool))
    }
}

impl Message {
    fn sent(&self) -> Vec<ChatMessage> {
        let (turn, results) = match self {
            Self::User(text) => return vec![ChatMessage::user(text.as_str())],
            Self::Model { turn, results } => (turn, results),
        };
        let calls = turn.calls.iter().map(|call| chat::ToolCall {
            call_id: call.id.clone(),
            fn_name: call.name.clone(),
            fn_arguments: call.arguments.clone(),
            thought_signatures: call.signatures.clone(),
        });
        let answers: Vec<_> = calls
            .clone()
            .zip(results)
            .map(|(call, result)| ToolResponse::from_tool_call(&call, result))
            .collect();
        let thoughts = turn.calls.iter().flat_map(|call| call.signatures.iter().flatten().cloned());
        let text = (!turn.text.is_empty()).then(|| ContentPart::Text(turn.text.clone()));
        let parts: Vec<_> = thoughts
            .map(ContentPart::ThoughtSignature)
            .chain(text)
            .chain(calls.map(ContentPart::ToolCall))
            .collect();
        let said = (!parts.is_empty()).then(|| ChatMessage::assistant(parts));
        said.into_iter().chain((!answers.is_empty()).then(|| answers.into())).collect()
    }
}

impl From<ChatResponse> for Turn {
    fn from(response: ChatResponse) -> Self {
        let call = |call: chat::ToolCall| ToolCall {
            id: call.call_id,
            name: call.fn_name,
            arguments: call.fn_arguments,
            signatures: call.thought_signatures,
        };
        Self {
            text: response.texts().concat(),
            calls: response.into_tool_calls().into_iter().map(call).collect(),
        }
    }
}
