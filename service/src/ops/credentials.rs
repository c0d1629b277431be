//! Tokens and SSH keys.

use colony::{AgentName, Caller, Problem, Right, Role};
use githost::wire::offload;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_key::PublicKey;

use super::Access;
pub use crate::directory::CredentialKind;
use crate::directory::{Grant, fingerprint};
use crate::keys::{digest, new_token};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: AgentName,
    pub role: Role,
    /// How long it lasts. If not given, for as long as the colony allows.
    pub days: Option<u16>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: AgentName,
    pub role: Role,
    /// The content of a `.pub` file.
    pub key: String,
}

/// A token or a key, as its colony's owner sees it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    pub name: AgentName,
    pub role: Role,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Only in the answer that creates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl From<Grant> for Credentials {
    fn from(Grant { kind, id, caller, at, expires, .. }: Grant) -> Self {
        let fingerprint = (kind == CredentialKind::Key).then_some(id);
        Self { name: caller.name, role: caller.role, created_at: at, expires, fingerprint, token: None }
    }
}

impl Access {
    pub async fn create_token(
        &self,
        NewToken { name, role, days }: NewToken,
    ) -> Result<Credentials, Problem> {
        let token = new_token();
        let created = self.grant(CredentialKind::Token, digest(&token), Caller { name, role }, days).await?;
        Ok(Credentials { token: Some(token), ..created })
    }

    pub async fn add_key(&self, NewKey { name, role, key }: NewKey) -> Result<Credentials, Problem> {
        let line = key.trim_start_matches('\u{feff}').trim();
        let key = PublicKey::from_openssh(line).ok().filter(|_| !line.contains('\n')).ok_or_else(|| {
            Problem::validation("that is not one OpenSSH public key")
                .then("give a .pub file, which starts like `ssh-ed25519 AAAA`")
        })?;
        self.grant(CredentialKind::Key, fingerprint(&key), Caller { name, role }, None).await
    }

    pub async fn credentials(&self, kind: CredentialKind) -> Result<Vec<Credentials>, Problem> {
        self.caller.require(Right::Manage)?;
        self.readable().await?;
        Ok(self
            .service
            .0
            .directory
            .grants_in(&self.colony, kind)
            .into_iter()
            .map(Credentials::from)
            .collect())
    }

    /// Takes effect at once, also on a push that is still uploading.
    pub async fn revoke(&self, kind: CredentialKind, name: AgentName) -> Result<(), Problem> {
        self.caller.require(Right::Manage)?;
        let (service, colony) = (self.service.clone(), self.colony.clone());
        offload(move || service.0.directory.revoke(&colony, kind, &name)).await
    }

    async fn grant(
        &self,
        kind: CredentialKind,
        id: String,
        caller: Caller,
        days: Option<u16>,
    ) -> Result<Credentials, Problem> {
        self.caller.require(Right::Manage)?;
        let (longest, most) =
            self.readable().await?.quotas.as_ref().map(|it| (it.credential_days, it.credentials)).unzip();
        let (days, allowed) =
            (days.map(u32::from).or(longest), 1..=longest.unwrap_or(u16::MAX.into()).min(u16::MAX.into()));
        if days.is_some_and(|days| !allowed.contains(&days)) {
            return Err(Problem::validation(format!("here a token lasts from 1 to {} days", allowed.end())));
        }
        let expires =
            days.map(|days| Timestamp::now() + jiff::SignedDuration::from_hours(24 * i64::from(days)));
        let (service, grant) = (
            self.service.clone(),
            Grant { kind, id, colony: self.colony.clone(), caller, at: Timestamp::now(), expires },
        );
        offload(move || service.0.directory.grant(grant.clone(), most).map(|()| grant.into())).await
    }
}
