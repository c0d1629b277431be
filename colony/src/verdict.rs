use std::fmt;

use githost::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, IntentId, ProposalId, TrunkPoint};

/// The colony's answer to a proposal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// On trunk, and durable.
    Landed(ObjectId),
    /// It would change nothing.
    Closed,
    /// It needs a person.
    Waiting(Reason),
    Pending,
    /// Fix it and propose it again.
    Returned(Reason),
    /// Do not propose it again.
    Rejected(Reason),
}

impl Verdict {
    pub fn status(&self) -> &'static str {
        match self {
            Self::Landed(_) => "landed",
            Self::Closed => "closed",
            Self::Waiting(_) => "waiting",
            Self::Pending => "pending",
            Self::Returned(_) => "returned",
            Self::Rejected(_) => "rejected",
        }
    }

    pub fn commit(&self) -> Option<ObjectId> {
        if let Self::Landed(commit) = self { Some(*commit) } else { None }
    }

    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Waiting(reason) | Self::Returned(reason) | Self::Rejected(reason) => Some(reason),
            _ => None,
        }
    }

    /// Whether trunk has, or once had, all that was proposed.
    pub fn is_absorbed(&self) -> bool {
        matches!(self, Self::Landed(_) | Self::Closed)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub code: Code,
    /// One line, which names the paths and the landing that won.
    pub message: String,
    /// Further lines: quotations, and what to do next.
    pub detail: String,
}

impl Reason {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), detail: String::new() }
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.code.serialize(&mut *out)?;
        write!(out, ": {}", self.message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    StaleRead,
    Conflict,
    PathConflict,
    BrokenMerge,
    Review,
    Withdrawn,
    Superseded,
    AlreadyLanded,
    BrokenImport,
    BrokenSyntax,
    BrokenRule,
    TestsFailed,
    Reverted,
    LostContest,
}

impl Code {
    /// Whether the change goes back through no fault of its own, and its agent has nothing to mend.
    pub fn is_blameless(self) -> bool {
        matches!(self, Self::Withdrawn | Self::Superseded | Self::LostContest)
    }
}

/// What is remembered of a proposal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub proposal: ProposalId,
    pub agent: AgentName,
    pub model: Option<String>,
    pub intent: IntentId,
    pub title: String,
    /// The start of the intent's why.
    pub why: String,
    pub base: TrunkPoint,
    pub verdict: Verdict,
}
