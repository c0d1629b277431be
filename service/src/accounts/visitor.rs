//! Sessions. Each is a sealed cookie that names a credential or a person, so it ends with that credential, and only its end is stored.

use colony::{AgentName, ColonyName, Problem, ProblemKind};
use config::limits;
use githost::wire::{Credential, offload};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Account, Admission, Person};
use crate::keys::{digest, random};
use crate::{Access, Service};

const SESSION: &str = "a session";
const LINK: &str = "a sign-in link";

/// Whoever is behind a request from a browser, signed in or not.
#[derive(Clone)]
pub struct Visitor {
    pub(super) service: Service,
    session: Option<Session>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    id: String,
    holder: Holder,
}

#[derive(Clone, Serialize, Deserialize)]
enum Holder {
    /// A token's digest.
    Token(String),
    Person(Person),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SignInLink {
    /// On this server. It works once, within ten minutes.
    pub path: String,
}

impl Service {
    pub fn visitor(&self, cookie: Option<&str>) -> Visitor {
        let session = cookie.and_then(|cookie| self.unseal::<Session>(SESSION, cookie));
        let is_good = |session: &Session| {
            !self.0.directory.is_spent(&session.id)
                && match &session.holder {
                    Holder::Token(issuer) => {
                        *issuer == self.0.keys.admin_digest || !self.0.directory.grants_of(issuer).is_empty()
                    }
                    Holder::Person(person) => {
                        self.accounts().is_ok_and(|it| it.providers.contains_key(&person.provider))
                    }
                }
        };
        Visitor { service: self.clone(), session: session.filter(is_good) }
    }

    pub fn sign_in_link(&self, credential: &Credential) -> Result<SignInLink, Problem> {
        let link = self.seal(LINK, &Session::new(self.holder(credential)?), limits::SIGN_IN);
        Ok(SignInLink { path: format!("/signin?link={link}") })
    }

    /// These three return a session's cookie.
    pub async fn sign_in_by_link(&self, link: &str) -> Result<String, Problem> {
        let stale = || {
            Problem::new(ProblemKind::Auth, "that link is wrong or has expired")
                .then("run `ft open` for a new one")
        };
        let (Session { id, holder }, service) = (self.unseal(LINK, link).ok_or_else(stale)?, self.clone());
        offload(move || service.0.directory.spend(id, Timestamp::now() + limits::SIGN_IN)).await?;
        Ok(self.sign_in(holder))
    }

    pub fn sign_in_by_token(&self, token: &str) -> Result<String, Problem> {
        self.holder(&Credential::Token(token.trim().into())).map(|holder| self.sign_in(holder))
    }

    /// The caller has had `person` from their provider.
    pub fn sign_in_as(&self, person: Person) -> String {
        self.sign_in(Holder::Person(person))
    }

    /// Text that nobody else can read or make, and that opens only for the same `purpose`, while it `lasts`.
    pub fn seal(&self, purpose: &str, value: &impl Serialize, lasts: std::time::Duration) -> String {
        self.0.keys.vault.seal(purpose, &serde_json::json!([Timestamp::now() + lasts, value]).to_string())
    }

    pub fn unseal<T: DeserializeOwned>(&self, purpose: &str, sealed: &str) -> Option<T> {
        let (until, value): (Timestamp, T) =
            serde_json::from_str(&self.0.keys.vault.open(purpose, sealed)?).ok()?;
        (until > Timestamp::now()).then_some(value)
    }

    fn sign_in(&self, holder: Holder) -> String {
        self.seal(SESSION, &Session::new(holder), limits::SESSION)
    }

    fn holder(&self, credential: &Credential) -> Result<Holder, Problem> {
        match (self.identify(credential)?, credential) {
            (_, Credential::Token(token)) => Ok(Holder::Token(digest(token))),
            _ => unreachable!("only a token is identified"),
        }
    }
}

impl Session {
    fn new(holder: Holder) -> Self {
        Self { id: const_hex::encode(random::<16>()), holder }
    }
}

impl Visitor {
    /// `None` unless signed in.
    pub fn name(&self) -> Option<String> {
        match &self.session.as_ref()?.holder {
            _ if self.is_admin() => Some(AgentName::admin().to_string()),
            Holder::Token(issuer) => {
                Some(self.service.0.directory.grants_of(issuer).pop()?.caller.name.to_string())
            }
            Holder::Person(person) => {
                Some(self.account().map_or_else(|| person.login.clone(), |it| it.name.to_string()))
            }
        }
    }

    pub fn is_admin(&self) -> bool {
        self.issuer().is_some_and(|issuer| issuer == self.service.0.keys.admin_digest)
    }

    pub fn person(&self) -> Option<&Person> {
        if let Holder::Person(person) = &self.session.as_ref()?.holder { Some(person) } else { None }
    }

    /// Whether or not it has been admitted.
    pub fn account(&self) -> Option<Account> {
        self.service.0.directory.account_of(self.person()?)
    }

    /// What each of this session's forms must send back.
    pub fn form_key(&self) -> String {
        self.session
            .as_ref()
            .map(|it| const_hex::encode(self.service.0.keys.vault.derive("form", &it.id)))
            .unwrap_or_default()
    }

    pub fn check_form_key(&self, key: &str) -> Result<(), Problem> {
        let stale = || Problem::forbidden("that form is from another session").then("reload the page");
        (digest(key) == digest(&self.form_key())).then_some(()).ok_or_else(stale)
    }

    pub fn colonies(&self) -> Vec<ColonyName> {
        if self.is_admin() {
            return self.service.0.colonies.names();
        }
        self.issuer()
            .iter()
            .flat_map(|issuer| self.service.0.directory.grants_of(issuer))
            .map(|grant| grant.colony)
            .collect()
    }

    /// A private colony of someone else's looks like one that does not exist.
    pub async fn enter(&self, colony: &str) -> Result<Access, Problem> {
        if let Some(access) =
            self.issuer().and_then(|issuer| self.service.enter_as(colony, issuer, &Credential::None).ok())
        {
            return Ok(Access { is_urgent: true, ..access });
        }
        self.service.enter_publicly(colony).await.map_err(|_| match self.session {
            Some(_) => Problem::not_found("there is no colony of that name that you may see"),
            None => Problem::new(ProblemKind::Auth, "sign in to see this"),
        })
    }

    pub async fn sign_out(&self) -> Result<(), Problem> {
        let (Some(session), service) = (self.session.clone(), self.service.clone()) else {
            return Ok(());
        };
        offload(move || service.0.directory.spend(session.id, Timestamp::now() + limits::SESSION)).await
    }

    pub(super) fn admitted(&self) -> Result<Account, Problem> {
        self.service.accounts()?;
        let account = self.account().filter(|account| account.admission == Admission::Admitted);
        account.ok_or_else(|| Problem::forbidden("this takes an account").then("sign in at /account"))
    }

    pub(super) fn issuer(&self) -> Option<String> {
        match &self.session.as_ref()?.holder {
            Holder::Token(issuer) => Some(issuer.clone()),
            Holder::Person(_) => self.account().map(|account| account.name.to_string()),
        }
    }
}
