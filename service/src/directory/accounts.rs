//! The directory's part on accounts: who has one, how they got it, and which colonies are theirs.

use std::collections::{BTreeMap, HashMap};

use colony::{AgentName, Caller, ColonyName, Problem, ProblemKind, Role};
use config::{ModelSettings, limits};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{CredentialKind, Directory, Entry, Grant};

/// Someone whom a provider has vouched for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub provider: String,
    /// What it knows them by, whatever they come to call themselves.
    pub subject: String,
    pub login: String,
    pub email: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Account {
    /// Such as `ola@github`. No other account ever gets it.
    pub name: AgentName,
    pub person: Person,
    pub admission: Admission,
    pub at: Timestamp,
    /// What they wrote, if they asked for it.
    pub plea: Option<String>,
    /// Each with its key, encrypted.
    pub models: BTreeMap<String, (ModelSettings, String)>,
    /// Its address, encrypted.
    pub webhook: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Admission {
    Requested,
    Admitted,
    Denied,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Change {
    /// With the digest of the invite that it has used.
    Account(Box<Account>, Option<String>),
    Invited {
        digest: String,
        uses: u32,
        until: Timestamp,
    },
    Owned(ColonyName, Option<AgentName>),
    /// A link that has been used, or a session that has ended.
    Spent {
        id: String,
        until: Timestamp,
    },
}

#[derive(Default)]
pub(super) struct Accounts {
    all: BTreeMap<AgentName, Account>,
    /// How often each has been written.
    revisions: HashMap<AgentName, u64>,
    by_subject: HashMap<(String, String), AgentName>,
    invites: HashMap<String, (u32, Timestamp)>,
    owners: BTreeMap<ColonyName, AgentName>,
    spent: HashMap<String, Timestamp>,
}

impl Directory {
    pub fn accounts(&self) -> Vec<Account> {
        self.state.read().accounts.all.values().cloned().collect()
    }

    pub fn account_of(&self, person: &Person) -> Option<Account> {
        self.state.read().accounts.of(person).cloned()
    }

    pub fn account(&self, name: &AgentName) -> Option<Account> {
        self.state.read().accounts.all.get(name).cloned()
    }

    pub fn owner_of(&self, colony: &ColonyName) -> Option<Account> {
        let accounts = &self.state.read().accounts;
        accounts.all.get(accounts.owners.get(colony)?).cloned()
    }

    /// Rises with each change to the colony's account. 0 if it is the operator's.
    pub fn revision_of_owner(&self, colony: &ColonyName) -> u64 {
        let accounts = &self.state.read().accounts;
        accounts.owners.get(colony).and_then(|owner| accounts.revisions.get(owner)).copied().unwrap_or(0)
    }

    pub fn colonies_of(&self, account: &AgentName) -> Vec<ColonyName> {
        self.state.read().accounts.colonies_of(account).cloned().collect()
    }

    pub fn is_closed(&self, colony: &ColonyName) -> bool {
        self.state.read().accounts.is_closed(colony)
    }

    pub fn is_spent(&self, id: &str) -> bool {
        self.state.read().accounts.spent.contains_key(id)
    }

    /// Fails if it has been spent already.
    pub fn spend(&self, id: String, until: Timestamp) -> Result<(), Problem> {
        self.change(|accounts| {
            if accounts.spent.contains_key(&id) {
                return Err(Problem::new(ProblemKind::Auth, "that link has been used")
                    .then("run `ft open` for a new one"));
            }
            Ok(Change::Spent { id, until })
        })
    }

    pub fn invite(&self, digest: String, uses: u32, until: Timestamp) -> Result<(), Problem> {
        self.change(|_| Ok(Change::Invited { digest, uses, until }))
    }

    pub fn redeem(&self, person: &Person, digest: String) -> Result<(), Problem> {
        self.change(|accounts| {
            let account = accounts.of(person).cloned().map_or_else(|| accounts.blank(person), Ok)?;
            if account.admission != Admission::Requested {
                return Err(Problem::conflict("the operator has already decided on your account"));
            } else if accounts
                .invites
                .get(&digest)
                .is_none_or(|(uses, until)| *uses == 0 || *until < Timestamp::now())
            {
                return Err(
                    Problem::validation("that code is wrong, used up or expired").then("ask for another")
                );
            }
            Ok(Change::Account(Account { admission: Admission::Admitted, ..account }.into(), Some(digest)))
        })
    }

    pub fn request(&self, person: &Person, plea: String, an_hour: usize) -> Result<(), Problem> {
        self.change(|accounts| {
            let since = Timestamp::now() - SignedDuration::from_hours(1);
            if accounts.of(person).is_some() {
                return Err(Problem::conflict("you have asked already"));
            } else if accounts.all.values().filter(|it| it.plea.is_some() && it.at > since).count() >= an_hour
            {
                return Err(Problem::new(ProblemKind::RateLimit, "many people have asked in the last hour")
                    .then("try again later"));
            }
            Ok(Change::Account(Account { plea: Some(plea), ..accounts.blank(person)? }.into(), None))
        })
    }

    pub fn edit_account(
        &self,
        name: &AgentName,
        edit: impl FnOnce(&mut Account) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.change(|accounts| {
            let mut account = accounts
                .all
                .get(name)
                .cloned()
                .ok_or_else(|| Problem::not_found(format!("there is no account {name}")))?;
            edit(&mut account).map(|()| Change::Account(account.into(), None))
        })
    }

    /// `owner` comes with how many colonies they may have. Without one it is the operator's.
    pub fn set_owner(&self, colony: &ColonyName, owner: Option<(AgentName, usize)>) -> Result<(), Problem> {
        if owner.is_none() && self.owner_of(colony).is_none() {
            return Ok(());
        }
        self.change(|accounts| match &owner {
            Some((name, most)) if accounts.colonies_of(name).count() >= *most => {
                Err(Problem::conflict(format!("an account has at most {most} colonies"))
                    .then("delete one first"))
            }
            _ => Ok(Change::Owned(colony.clone(), owner.map(|(name, _)| name))),
        })
    }

    /// For a colony that has been deleted. If its name `is_taken` again, its owner is for whoever took it to set.
    pub fn disown(
        &self,
        colony: &ColonyName,
        is_taken: impl FnOnce() -> Result<bool, Problem>,
    ) -> Result<(), Problem> {
        self.append(|state| {
            let is_stale = state.accounts.owners.contains_key(colony) && !is_taken()?;
            Ok(is_stale.then(|| Entry::Accounts(Change::Owned(colony.clone(), None))))
        })
    }

    fn change(&self, decide: impl FnOnce(&Accounts) -> Result<Change, Problem>) -> Result<(), Problem> {
        self.append(|state| decide(&state.accounts).map(|change| Some(Entry::Accounts(change))))
    }
}

impl Accounts {
    /// An account's name stands where a credential's digest would, and opens its colonies.
    pub fn grants_of(&self, id: &str) -> Vec<Grant> {
        let account = id.parse().ok().and_then(|name: AgentName| self.all.get(&name));
        let Some(Account { name, at, .. }) = account.filter(|it| it.admission == Admission::Admitted) else {
            return Vec::new();
        };
        let caller = Caller { name: name.clone(), role: Role::Owner };
        let grant = |colony: &ColonyName| Grant {
            kind: CredentialKind::Token,
            id: id.into(),
            colony: colony.clone(),
            caller: caller.clone(),
            at: *at,
            expires: None,
        };
        self.colonies_of(name).map(grant).collect()
    }

    /// Whether it belongs to an account that has been shut out.
    pub fn is_closed(&self, colony: &ColonyName) -> bool {
        self.owners
            .get(colony)
            .and_then(|name| self.all.get(name))
            .is_some_and(|it| it.admission != Admission::Admitted)
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Account(account, invite) => {
                invite
                    .and_then(|digest| self.invites.get_mut(&digest))
                    .into_iter()
                    .for_each(|(uses, _)| *uses -= 1);
                self.by_subject.insert(
                    (account.person.provider.clone(), account.person.subject.clone()),
                    account.name.clone(),
                );
                *self.revisions.entry(account.name.clone()).or_default() += 1;
                self.all.insert(account.name.clone(), *account);
            }
            Change::Invited { digest, uses, until } => drop(self.invites.insert(digest, (uses, until))),
            Change::Owned(colony, Some(owner)) => drop(self.owners.insert(colony, owner)),
            Change::Owned(colony, None) => drop(self.owners.remove(&colony)),
            Change::Spent { id, until } => {
                self.spent.extend((until > Timestamp::now()).then_some((id, until)))
            }
        }
    }

    fn of(&self, person: &Person) -> Option<&Account> {
        self.all.get(self.by_subject.get(&(person.provider.clone(), person.subject.clone()))?)
    }

    fn colonies_of<'a>(&'a self, account: &'a AgentName) -> impl Iterator<Item = &'a ColonyName> {
        self.owners.iter().filter(move |(_, owner)| *owner == account).map(|(colony, _)| colony)
    }

    /// A login can pass from one person to another, so a name that is taken gets a number.
    fn blank(&self, person: &Person) -> Result<Account, Problem> {
        let letters = person
            .login
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
        let login: String = letters.skip_while(|c| *c == '-').take(limits::NAME_CHARS - 8).collect();
        let named = |suffix: String| {
            format!("{}{suffix}@{}", if login.is_empty() { "user" } else { &login }, person.provider)
                .parse::<AgentName>()
        };
        let (mut name, mut number) = (named(String::new())?, 1);
        while self.all.contains_key(&name) {
            number += 1;
            name = named(format!("_{number}"))?;
        }
        let (plea, models, webhook) = Default::default();
        Ok(Account {
            name,
            person: person.clone(),
            admission: Admission::Requested,
            at: Timestamp::now(),
            plea,
            models,
            webhook,
        })
    }
}
