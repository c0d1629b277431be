use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Problem};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Reader,
    Agent,
    Reviewer,
    Owner,
    /// Runs the colony's tests on another machine, and has no right at all.
    Runner,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    Read,
    Propose,
    /// To see all work that has not landed, and to decide on it.
    Decide,
    Manage,
}

/// Who is acting in a colony.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    pub name: AgentName,
    pub role: Role,
}

impl Role {
    const ALL: [Self; 5] = [Self::Reader, Self::Agent, Self::Reviewer, Self::Owner, Self::Runner];

    pub fn has(self, right: Right) -> bool {
        matches!(
            (self, right),
            (Self::Reader | Self::Agent | Self::Reviewer, Right::Read)
                | (Self::Owner, _)
                | (Self::Agent, Right::Propose)
                | (Self::Reviewer, Right::Decide)
        )
    }

    fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Agent => "agent",
            Self::Reviewer => "reviewer",
            Self::Owner => "owner",
            Self::Runner => "runner",
        }
    }
}

impl Caller {
    /// Whoever holds the server's admin token, who is an owner everywhere.
    pub fn admin() -> Self {
        Self { name: AgentName::admin(), role: Role::Owner }
    }

    pub fn require(&self, right: Right) -> Result<(), Problem> {
        if self.role.has(right) {
            return Ok(());
        }
        let able: Vec<_> = Role::ALL.into_iter().filter(|role| role.has(right)).map(Role::name).collect();
        let message =
            format!("{} has the role {}, and this takes {}", self.name, self.role, able.join(" or "));
        Err(Problem::forbidden(message).then("ask the colony's owner for another token or key"))
    }

    /// Whether this caller may see work of `agent`'s that has not landed.
    pub fn sees_work_of(&self, agent: &AgentName) -> bool {
        self.role.has(Right::Decide) || (self.role.has(Right::Propose) && self.name == *agent)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for Role {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|role| role.name() == name).ok_or_else(|| {
            Problem::validation(format!(
                "{name:?} is not a role; choose from {}",
                Self::ALL.map(Self::name).join(", ")
            ))
        })
    }
}
