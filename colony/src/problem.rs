use std::fmt;

use serde::{Deserialize, Serialize};

/// Why something was not done, and what to do next. Every door renders this one type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    pub next: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    Validation,
    /// The caller is unknown.
    Auth,
    /// The caller is known, and may not do this.
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    Server,
    /// Worth trying again later.
    Unavailable,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), next: None }
    }

    pub fn validation(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Validation, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Forbidden, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Conflict, message)
    }

    pub fn server(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Server, message)
    }

    /// Adds the next step, as an instruction.
    pub fn then(self, next: impl Into<String>) -> Self {
        Self { next: Some(next.into()), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.next.iter().try_for_each(|next| write!(out, "; {next}"))
    }
}

impl From<githost::Error> for Problem {
    fn from(error: githost::Error) -> Self {
        let kind = match error {
            githost::Error::Invalid(_) => ProblemKind::Validation,
            githost::Error::Disk { .. } => ProblemKind::Unavailable,
            _ => ProblemKind::Server,
        };
        Self::new(kind, error.report())
    }
}

impl From<config::Error> for Problem {
    fn from(error: config::Error) -> Self {
        Self::validation(error.to_string())
    }
}
