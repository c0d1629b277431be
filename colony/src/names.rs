//! A type for each identity, parsed once at the edge.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use config::limits;
use githost::RefName;

use crate::{Problem, text};

/// Stores a type as its text, and checks it again when reading it.
macro_rules! serde_as_text {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        githost::schema_as_text!($name);
    };
}
pub(crate) use serde_as_text;

/// Also names a folder, on file systems that may ignore case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColonyName(Arc<str>);

/// Whoever acts in a colony: an agent or a person. One made by `join` is `<parent>.<name>`, and an account is `<login>@<provider>`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentName(Arc<str>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProposalId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IntentId {
    Declared(u64),
    /// Made for a proposal that named none. It is never offered, and is stored only as part of that proposal.
    Of(ProposalId),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(pub u64);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub u64);

/// Writes and reads an id as a letter and its number.
macro_rules! numbered {
    ($name:ident, $letter:literal, $what:literal) => {
        impl FromStr for $name {
            type Err = Problem;

            fn from_str(id: &str) -> Result<Self, Problem> {
                let wrong = || {
                    Problem::validation(format!(
                        "{:?} is not the id of {}, such as {}7",
                        text::line(id),
                        $what,
                        $letter
                    ))
                };
                id.strip_prefix($letter).and_then(|number| number.parse().ok()).map(Self).ok_or_else(wrong)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(out, "{}{}", $letter, self.0)
            }
        }

        serde_as_text!($name);
    };
}

numbered!(ProposalId, 'p', "a proposal");
numbered!(RuleId, 'r', "a rule");
numbered!(RunId, 't', "a test run");
serde_as_text!(ColonyName);
serde_as_text!(AgentName);

serde_as_text!(IntentId);

pub(crate) fn check_word(
    word: &str,
    what: &str,
    (letters, is_letter): (&str, fn(&char) -> bool),
) -> Result<(), Problem> {
    let is_valid = |c: char| is_letter(&c) || c.is_ascii_digit() || "-_".contains(c);
    if (1..=limits::NAME_CHARS).contains(&word.len()) && word.chars().all(is_valid) && !word.starts_with('-')
    {
        return Ok(());
    }
    let (word, limit) = (text::line(word), limits::NAME_CHARS);
    Err(Problem::validation(format!(
        "{word:?} cannot name {what}: use up to {limit} {letters}, digits, - and _"
    )))
}

impl ColonyName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ColonyName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        check_word(text, "a colony", ("lower-case letters", char::is_ascii_lowercase))
            .map(|()| Self(text.into()))
    }
}

impl AgentName {
    /// The name under which the server's admin token acts.
    pub fn admin() -> Self {
        Self::known("admin")
    }

    /// The server itself, when it opens a repair or reverts a landing.
    pub fn host() -> Self {
        Self::known("firetrident")
    }

    /// The server, when it merges upstream.
    pub fn upstream() -> Self {
        Self::known("firetrident.upstream")
    }

    /// A built-in agent that the server keeps at work.
    pub fn resident(number: u32) -> Self {
        Self::known(&format!("{}.builtin-{number}", Self::host()))
    }

    /// Whoever reads a public colony with no token.
    pub fn anonymous() -> Self {
        Self::known("anonymous")
    }

    fn known(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The provider that has vouched for it, if it is an account's. No token or key can have such a name.
    pub fn verifier(&self) -> Option<&str> {
        self.0.split_once('@').map(|(_, provider)| provider)
    }

    /// The name on the token or key that it acts under.
    pub fn root(&self) -> Self {
        self.0.split_once('.').map_or_else(|| self.clone(), |(root, _)| Self(root.into()))
    }

    pub(crate) fn child(&self, name: &str) -> Result<Self, Problem> {
        format!("{}.{name}", self.root()).parse().map_err(|problem: Problem| problem.about("name"))
    }

    /// What the names of all its workspace refs start with.
    pub fn workspace_prefix(&self) -> String {
        format!("refs/workspaces/{self}/")
    }

    pub fn workspace(&self, topic: &str) -> Result<RefName, Problem> {
        Ok(RefName::parse(&(self.workspace_prefix() + topic))?)
    }
}

impl FromStr for AgentName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        text.splitn(2, ['.', '@']).try_for_each(|word| {
            check_word(word, "an agent or a person", ("letters", char::is_ascii_alphabetic))
        })?;
        if text.ends_with(".lock") {
            return Err(
                Problem::validation("git keeps names that end in .lock for itself").then("choose another")
            );
        }
        Ok(Self(text.into()))
    }
}

impl FromStr for IntentId {
    type Err = Problem;

    fn from_str(id: &str) -> Result<Self, Problem> {
        let parsed = id
            .strip_prefix('i')
            .and_then(|rest| rest.parse().map(Self::Declared).or_else(|_| rest.parse().map(Self::Of)).ok());
        parsed.ok_or_else(|| {
            Problem::validation(format!("{:?} is not the id of an intent, such as i7", text::line(id)))
        })
    }
}

/// Sorts before every real one.
impl Default for IntentId {
    fn default() -> Self {
        Self::Declared(0)
    }
}

impl fmt::Display for ColonyName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}

impl fmt::Display for AgentName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}

impl fmt::Display for IntentId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared(number) => write!(out, "i{number}"),
            Self::Of(proposal) => write!(out, "i{proposal}"),
        }
    }
}
