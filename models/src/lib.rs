//! Calls the models that a server's settings name, and prices each call. What an answer means is not decided here.

mod bill;
mod call;
mod conversation;
mod family;
mod yes_no;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

pub use bill::{Bill, Money};
use config::{ModelSettings, Provider};
pub use conversation::{Conversation, Message, ToolCall, ToolSpec, Turn};
pub use family::family_of;
use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use serde_json::Value;

/// By the names under which the settings list them.
#[derive(Default)]
pub struct Models(BTreeMap<String, Model>);

pub struct Model {
    pub settings: ModelSettings,
    client: Client,
    target: ServiceTarget,
    /// Until it has been seen not to.
    gives_logprobs: AtomicBool,
}

pub struct Prompt {
    pub instructions: String,
    /// What is to be judged.
    pub data: String,
    pub form: Form,
}

pub enum Form {
    /// An object with this JSON schema.
    Object(Value),
    /// The answers to so many questions, which the instructions call `q1` and so on.
    YesNo(usize),
}

pub enum Answer {
    Object(Value),
    /// The probability of each yes.
    YesNo(Vec<f64>, Source),
}

/// How a probability was got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Logprobs,
    /// The model was asked for the number.
    Stated,
}

/// Each text follows the model's name in a sentence, and has neither its address nor its key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// Asking again later may work.
    Outage(String),
    /// It would be no better a second time.
    Unusable(String),
}

pub struct Reply {
    pub answer: Result<Answer, Failure>,
    pub bill: Bill,
}

impl Models {
    /// Reads their keys from the environment.
    pub fn new(settings: &BTreeMap<String, ModelSettings>) -> Result<Self, String> {
        let model = |(name, settings): (&String, &ModelSettings)| {
            let key = settings
                .key_env
                .as_ref()
                .map(|variable| config::secret(&format!("models.{name}.key_env"), variable));
            Ok((
                name.clone(),
                Model::new(settings, key.transpose().map_err(|cause| cause.to_string())?, Client::builder())?,
            ))
        };
        settings.iter().map(model).collect::<Result<_, _>>().map(Self)
    }

    /// Each by its name, with its key. They are called only through `http`.
    pub fn with_keys(
        models: Vec<(&String, &ModelSettings, String)>,
        http: &reqwest::Client,
    ) -> Result<Self, String> {
        let client = || Client::builder().with_reqwest(http.clone());
        let model = |(name, settings, key): (&String, _, _)| {
            Ok((name.clone(), Model::new(settings, Some(key), client())?))
        };
        models.into_iter().map(model).collect::<Result<_, _>>().map(Self)
    }

    pub fn get(&self, name: &str) -> Option<&Model> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }
}

impl Model {
    fn new(
        settings: &ModelSettings,
        key: Option<String>,
        client: genai::ClientBuilder,
    ) -> Result<Self, String> {
        let (adapter, home) = match settings.provider {
            Provider::OpenAi => (AdapterKind::OpenAI, "https://api.openai.com/v1"),
            Provider::Anthropic => (AdapterKind::Anthropic, "https://api.anthropic.com/v1"),
            Provider::Gemini => (AdapterKind::Gemini, "https://generativelanguage.googleapis.com/v1beta"),
        };
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(format!(
                "{}/",
                settings.url.as_deref().unwrap_or(home).trim_end_matches('/')
            )),
            auth: AuthData::Key(key.unwrap_or("none".into())),
            model: ModelIden::new(adapter, settings.model.as_str()),
        };
        Ok(Self {
            client: client.build().map_err(|cause| cause.to_string())?,
            gives_logprobs: (settings.provider == Provider::OpenAi).into(),
            settings: settings.clone(),
            target,
        })
    }

    pub fn family(&self) -> String {
        family_of(self.settings.family.as_ref().unwrap_or(&self.settings.model))
    }
}

impl Prompt {
    pub fn bytes(&self) -> usize {
        self.instructions.len() + self.data.len()
    }
}
