//! The settings that let people sign in and keep colonies of their own.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Error;
use crate::outside::check_url;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccountSettings {
    /// By the name that ends the names of their accounts.
    pub providers: BTreeMap<String, SignInSettings>,
    /// Where requests for an account are mailed.
    pub mail: Option<MailSettings>,
    pub requests_per_hour: usize,
    /// For each account.
    pub colonies: usize,
    /// These four for each of its colonies.
    pub colony_bytes: u64,
    pub credentials: usize,
    pub credential_days: u32,
    pub builtin_agents: u32,
    /// Whether their `tests.setup` has the server's network.
    pub setup_network: bool,
    /// Whether their imports, models and webhooks may be in a private network.
    pub private_urls: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignInSettings {
    /// One of these two: an OpenID Connect issuer, or the root of GitHub.
    pub issuer: Option<String>,
    pub github: Option<String>,
    pub client_id: String,
    pub secret_env: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MailSettings {
    /// The environment variable that holds an address such as `smtps://user:password@host`.
    pub url_env: String,
    pub from: String,
    pub to: String,
}

impl AccountSettings {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.providers.is_empty() {
            return Err(Error(
                "accounts need a way to sign in; add one under [accounts.providers.NAME]".into(),
            ));
        }
        for (name, provider) in &self.providers {
            let key = format!("accounts.providers.{name}");
            match (&provider.issuer, &provider.github) {
                _ if !(1..=20).contains(&name.len())
                    || !name.bytes().all(|byte| byte.is_ascii_lowercase()) =>
                {
                    return Err(Error(format!("{key}: name it with up to 20 lower-case letters")));
                }
                (Some(url), None) | (None, Some(url)) => check_url(&key, url)?,
                _ => {
                    return Err(Error(format!(
                        "{key} needs either issuer, or github = \"https://github.com\""
                    )));
                }
            }
        }
        Ok(())
    }
}

impl SignInSettings {
    pub fn secret(&self, name: &str) -> Result<String, Error> {
        crate::secret(&format!("accounts.providers.{name}.secret_env"), &self.secret_env)
    }
}

impl Default for AccountSettings {
    fn default() -> Self {
        Self {
            providers: BTreeMap::new(),
            mail: None,
            requests_per_hour: 10,
            colonies: 3,
            colony_bytes: 1 << 30,
            credentials: 20,
            credential_days: 30,
            builtin_agents: 20,
            setup_network: false,
            private_urls: false,
        }
    }
}
