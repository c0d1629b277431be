//! The settings for what a server calls: models and webhooks.

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub provider: Provider,
    /// The provider's own name for it.
    pub model: String,
    /// The root of the API. By default, the provider's.
    pub url: Option<String>,
    /// The environment variable that holds the key, if one is needed.
    pub key_env: Option<String>,
    /// Models of one family are apt to share their mistakes. By default, it is told from the name.
    pub family: Option<String>,
    /// Dollars for a million tokens.
    pub input_usd: f64,
    pub output_usd: f64,
    pub cached_input_usd: Option<f64>,
    /// The longest prompt that it is sent. A change that needs more goes to a person.
    #[serde(default = "number::<200_000>")]
    pub prompt_bytes: u32,
    /// With its reasoning.
    #[serde(default = "number::<4096>")]
    pub output_tokens: u32,
    #[serde(default = "number::<120>")]
    pub timeout_seconds: u32,
    /// After how long a call is made a second time, beside the first. With 0, never.
    #[serde(default = "number::<30>")]
    pub hedge_seconds: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Any server with OpenAI's chat API.
    OpenAi,
    Anthropic,
    Gemini,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    pub url: String,
    /// The environment variable that holds the key with which each message is signed.
    pub secret_env: String,
    /// With none, it hears of all.
    #[serde(default)]
    pub colonies: Vec<String>,
}

impl ModelSettings {
    pub fn check(&self, name: &str) -> Result<(), Error> {
        let prices = [self.input_usd, self.output_usd, self.cached_input_usd.unwrap_or(0.0)];
        if !prices.iter().all(|price| (0.0..=1e4).contains(price)) {
            return Err(Error(format!(
                "models.{name}: a price is in dollars for a million tokens, from 0 to 10000"
            )));
        }
        self.url.iter().try_for_each(|url| check_url(&format!("models.{name}.url"), url))
    }
}

pub(crate) fn check_url(key: &str, url: &str) -> Result<(), Error> {
    let is_web = url.starts_with("http://") || url.starts_with("https://");
    is_web.then_some(()).ok_or_else(|| Error(format!("{key} must start with http:// or https://")))
}

/// The value of the environment variable that `key` names. That name is not repeated, since it may be the secret itself.
pub fn secret(key: &str, variable: &str) -> Result<String, Error> {
    let value =
        std::env::var(variable).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Error(format!("{key} names an environment variable that is not set; set it where the server runs"))
    })
}

fn number<const VALUE: u32>() -> u32 {
    VALUE
}
