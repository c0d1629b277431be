//! Who may enter which colony, and which keys have signed landings. Kept in a journal of its own.

mod accounts;
mod log;

use std::collections::{BTreeMap, HashMap};

pub use accounts::{Account, Admission, Person};

use colony::{AgentName, Caller, ColonyName, Problem};
use githost::Result;
use jiff::Timestamp;
pub use log::Log;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use ssh_key::{HashAlg, PublicKey};

pub struct Directory {
    log: Mutex<Log>,
    state: RwLock<State>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CredentialKind {
    Token,
    Key,
}

/// A token or an SSH key, and what it opens.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    pub kind: CredentialKind,
    /// A token's digest, or a key's fingerprint.
    pub id: String,
    pub colony: ColonyName,
    pub caller: Caller,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
}

impl Grant {
    fn is_runners(&self) -> bool {
        self.caller.role == colony::Role::Runner
    }

    /// A runner's token that has expired stays until it is revoked, so that tests never come back to the server unasked.
    fn is_held(&self) -> bool {
        self.is_live() || self.is_runners()
    }

    fn is_live(&self) -> bool {
        self.expires.is_none_or(|expires| expires > Timestamp::now())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    Granted(Grant),
    Revoked { kind: CredentialKind, colony: ColonyName, name: AgentName, at: Timestamp },
    Signer { key: String, at: Timestamp },
    Deleted { colony: ColonyName, at: Timestamp },
    Accounts(accounts::Change),
}

#[derive(Default)]
struct State {
    by_id: HashMap<String, Vec<Grant>>,
    by_holder: BTreeMap<ColonyName, BTreeMap<AgentName, Vec<Grant>>>,
    /// Oldest first.
    signers: Vec<(PublicKey, Timestamp)>,
    accounts: accounts::Accounts,
    /// How many entries it has taken in.
    entries: u64,
    /// In a cluster, when it took them in.
    era: cluster::Era,
}

impl Directory {
    /// The grant behind a test runner's token, which [`Self::grants_of`] leaves out.
    pub fn runner_grant(&self, id: &str) -> Option<Grant> {
        self.all_grants_of(id).into_iter().find(Grant::is_runners)
    }

    pub fn has_runners(&self, colony: &ColonyName) -> bool {
        let state = self.state.read();
        let mut grants = state.by_holder.get(colony).into_iter().flat_map(BTreeMap::values).flatten();
        grants.any(Grant::is_runners)
    }

    /// What the credential with this digest or fingerprint opens.
    pub fn grants_of(&self, id: &str) -> Vec<Grant> {
        let mut grants = self.all_grants_of(id);
        grants.retain(|grant| !grant.is_runners());
        grants
    }

    fn all_grants_of(&self, id: &str) -> Vec<Grant> {
        let state = self.state.read();
        let Some(grants) = state.by_id.get(id) else { return state.accounts.grants_of(id) };
        grants
            .iter()
            .filter(|grant| grant.is_live() && !state.accounts.is_closed(&grant.colony))
            .cloned()
            .collect()
    }

    /// The digests and fingerprints with which `name` may propose in `colony`.
    pub fn proposing_credentials(&self, colony: &ColonyName, name: &AgentName) -> Vec<String> {
        let state = self.state.read();
        state
            .held(colony, name)
            .filter(|grant| grant.caller.role.has(colony::Right::Propose))
            .map(|grant| grant.id.clone())
            .collect()
    }

    pub fn grants_in(&self, colony: &ColonyName, kind: CredentialKind) -> Vec<Grant> {
        let state = self.state.read();
        let grants = state.by_holder.get(colony).into_iter().flat_map(BTreeMap::values).flatten();
        grants.filter(|grant| grant.kind == kind && grant.is_held()).cloned().collect()
    }

    pub fn signers(&self) -> Vec<(PublicKey, Timestamp)> {
        self.state.read().signers.clone()
    }

    pub fn allowed_signers(&self, committer: &config::Committer) -> notes::Signers {
        notes::Signers(self.signers().into_iter().map(|(key, _)| (committer.email.clone(), key)).collect())
    }

    /// `most` is how many tokens and keys its colony may have.
    pub fn grant(&self, grant: Grant, most: Option<usize>) -> Result<(), Problem> {
        self.append(|state| {
            let Grant { kind, colony, caller, id, .. } = &grant;
            if [AgentName::admin(), AgentName::anonymous(), AgentName::host()].contains(&caller.name) {
                return Err(Problem::validation(format!("the name {} is the server's own", caller.name))
                    .then("choose another"));
            }
            let live = || {
                state
                    .by_holder
                    .get(colony)
                    .into_iter()
                    .flat_map(BTreeMap::values)
                    .flatten()
                    .filter(|it| it.is_live())
            };
            if let Some(most) = most.filter(|most| live().count() >= *most) {
                return Err(Problem::conflict(format!(
                    "an account's colony has at most {most} tokens and keys"
                ))
                .then("revoke one first"));
            }
            if grant.is_runners() && *kind == CredentialKind::Key {
                return Err(Problem::validation("a runner comes over HTTP, and takes no SSH key")
                    .then("use `ft token create`"));
            }
            if caller.name.verifier().is_some() {
                return Err(
                    Problem::validation("a name with @ belongs to an account").then("use - or _ instead")
                );
            }
            if caller.name != caller.name.root() {
                return Err(Problem::validation("a name with a dot belongs to an agent made by join")
                    .then("use - or _ instead"));
            }
            if *kind == CredentialKind::Token
                && state.held(colony, &caller.name).any(|held| held.kind == *kind)
            {
                return Err(Problem::conflict(format!("{} already has a token", caller.name))
                    .then("choose another name, or revoke that token first"));
            }
            if let Some(held) = state
                .by_id
                .get(id)
                .into_iter()
                .flatten()
                .find(|held| held.colony == *colony && held.is_live())
            {
                return Err(Problem::conflict(format!("that key is already {}'s", held.caller.name))
                    .then("remove it first to change its name or role"));
            }
            Ok(Some(Entry::Granted(grant)))
        })
    }

    pub fn revoke(&self, colony: &ColonyName, kind: CredentialKind, name: &AgentName) -> Result<(), Problem> {
        self.append(|state| {
            if !state.held(colony, name).any(|held| held.kind == kind) {
                let what = if kind == CredentialKind::Token { "token" } else { "key" };
                return Err(Problem::not_found(format!("{name} has no {what} for {colony}"))
                    .then(format!("see `ft {what} list {colony}`")));
            }
            Ok(Some(Entry::Revoked {
                kind,
                colony: colony.clone(),
                name: name.clone(),
                at: Timestamp::now(),
            }))
        })
    }

    /// Revokes all that opens `colony`.
    pub fn forget(&self, colony: &ColonyName) -> Result<()> {
        self.append(|_| Ok(Some(Entry::Deleted { colony: colony.clone(), at: Timestamp::now() })))
    }

    /// Runs `read` while the journal's files stand still.
    pub fn while_still<T>(&self, read: impl FnOnce() -> T) -> T {
        let _log = self.log.lock();
        read()
    }

    /// Adds `key` to those that verify landings, unless it is there.
    pub fn publish_signer(&self, key: &PublicKey) -> Result<()> {
        self.append(|state| {
            let is_known = state.signers.iter().any(|(known, _)| known.key_data() == key.key_data());
            Ok((!is_known).then(|| Entry::Signer { key: key.to_string(), at: Timestamp::now() }))
        })
    }
}

pub fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

impl State {
    fn held(&self, colony: &ColonyName, name: &AgentName) -> impl Iterator<Item = &Grant> {
        self.by_holder
            .get(colony)
            .and_then(|holders| holders.get(name))
            .into_iter()
            .flatten()
            .filter(|grant| grant.is_held())
    }

    fn apply(&mut self, entry: Entry) {
        self.entries += 1;
        match entry {
            Entry::Granted(grant) => {
                self.by_id.entry(grant.id.clone()).or_default().push(grant.clone());
                self.by_holder
                    .entry(grant.colony.clone())
                    .or_default()
                    .entry(grant.caller.name.clone())
                    .or_default()
                    .push(grant);
            }
            Entry::Revoked { kind, colony, name, .. } => {
                let held = self.by_holder.entry(colony).or_default().entry(name).or_default();
                for revoked in held.extract_if(.., |grant| grant.kind == kind) {
                    self.by_id.entry(revoked.id).or_default().retain(|grant| grant.colony != revoked.colony);
                }
            }
            Entry::Deleted { colony, .. } => {
                for revoked in
                    self.by_holder.remove(&colony).into_iter().flat_map(BTreeMap::into_values).flatten()
                {
                    self.by_id.entry(revoked.id).or_default().retain(|grant| grant.colony != colony);
                }
            }
            Entry::Accounts(change) => self.accounts.apply(change),
            Entry::Signer { key, at } => {
                self.signers.extend(PublicKey::from_openssh(&key).map(|key| (key, at)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runners_token_that_has_expired_opens_nothing_and_keeps_tests_off_the_server() {
        let folder = tempfile::tempdir().unwrap();
        let (data, _lock) = crate::take_folder(folder.path()).unwrap();
        let directory = Directory::open(Log::in_folder(&data).unwrap()).unwrap();
        let (colony, name): (ColonyName, AgentName) = ("shop".parse().unwrap(), "ci".parse().unwrap());
        let (kind, at) = (CredentialKind::Token, Timestamp::UNIX_EPOCH);
        let caller = Caller { name: name.clone(), role: colony::Role::Runner };
        let grant =
            Grant { kind, id: "digest".into(), colony: colony.clone(), caller, at, expires: Some(at) };
        directory.grant(grant, None).unwrap();

        assert!(directory.runner_grant("digest").is_none() && directory.has_runners(&colony));
        assert_eq!(directory.grants_in(&colony, kind).len(), 1);
        directory.revoke(&colony, kind, &name).unwrap();
        assert!(!directory.has_runners(&colony));
    }
}
