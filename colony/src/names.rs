//! A type for each identity, parsed once at the edge.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use config::limits;
use githost::RefName;
use serde::{Deserialize, Serialize};

use crate::Problem;

/// Stores a type as its text, and checks it again when reading it.
macro_rules! serde_as_text {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $letters:literal, $is_letter:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Problem;

            fn from_str(text: &str) -> Result<Self, Problem> {
                let is_valid = |c: char| $is_letter(&c) || c.is_ascii_digit() || "-_".contains(c);
                if (1..=limits::NAME_CHARS).contains(&text.len()) && text.chars().all(is_valid) && !text.starts_with('-') {
                    return Ok(Self(text.into()));
                }
                let (text, limit) = (crate::text::line(text), limits::NAME_CHARS);
                Err(Problem::validation(format!(
                    "{text:?} cannot name {}: use up to {limit} {}, digits, - and _", $what, $letters
                )))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(&self.0)
            }
        }

        serde_as_text!($name);
    };
}

macro_rules! serial {
    ($(#[$doc:meta])* $name:ident, $what:literal, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            pub(crate) fn next(self) -> Self {
                Self(self.0 + 1)
            }
        }

        impl FromStr for $name {
            type Err = Problem;

            fn from_str(text: &str) -> Result<Self, Problem> {
                text.strip_prefix($prefix).and_then(|number| number.parse().ok()).map(Self).ok_or_else(|| {
                    let text = crate::text::line(text);
                    Problem::validation(format!("{text:?} is not the id of {}, such as {}7", $what, $prefix))
                })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(out, "{}{}", $prefix, self.0)
            }
        }

        serde_as_text!($name);
    };
}

name!(
    /// Also names a folder, on file systems that may ignore case.
    ColonyName, "a colony", "lower-case letters", char::is_ascii_lowercase
);
name!(
    /// Whoever acts in a colony: an agent or a person.
    AgentName, "an agent or a person", "letters", char::is_ascii_alphabetic
);
serial!(ProposalId, "a proposal", "p");
serial!(IntentId, "an intent", "i");

impl AgentName {
    /// The name under which the server's admin token acts.
    pub fn admin() -> Self {
        Self("admin".into())
    }

    /// What the names of all its workspace refs start with.
    pub fn workspace_prefix(&self) -> String {
        format!("refs/workspaces/{self}/")
    }

    pub fn workspace(&self, topic: &str) -> Result<RefName, Problem> {
        Ok(RefName::parse(&(self.workspace_prefix() + topic))?)
    }
}
