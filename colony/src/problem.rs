use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why something was not done, and what to do next. Every door renders this one type.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    pub next: Option<String>,
    /// When to try again, if that is known better than the kind says.
    retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    Validation,
    /// The caller is unknown (401), or may not do this (403).
    Auth,
    NotFound,
    Conflict,
    TooLarge,
    RateLimit,
    Server,
    Unavailable,
    /// The caller is known, and may not do this. Callers see it as `auth`.
    #[serde(skip)]
    Forbidden,
}

/// A problem as JSON.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErrorBody {
    error: Details,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct Details {
    kind: ProblemKind,
    message: String,
    /// Whether the same call may succeed after `retryAfterMs`.
    retryable: bool,
    retry_after_ms: Option<u64>,
    /// As in HTTP.
    status: u16,
    /// What to do about it.
    next: String,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), next: None, retry_after: None }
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

    /// Names the field, line or file that is at fault.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    pub fn retry_in(self, delay: Duration) -> Self {
        Self { retry_after: Some(delay), ..self }
    }

    /// When the same call may succeed, if it may.
    pub fn retry_after(&self) -> Option<Duration> {
        let is_retryable = matches!(self.kind, ProblemKind::RateLimit | ProblemKind::Unavailable);
        is_retryable.then(|| self.retry_after.unwrap_or(config::limits::REOPEN_PAUSE))
    }

    /// As in HTTP.
    pub fn status(&self) -> u16 {
        match self.kind {
            ProblemKind::Validation => 400,
            ProblemKind::Auth => 401,
            ProblemKind::Forbidden => 403,
            ProblemKind::NotFound => 404,
            ProblemKind::Conflict => 409,
            ProblemKind::TooLarge => 413,
            ProblemKind::RateLimit => 429,
            ProblemKind::Server => 500,
            ProblemKind::Unavailable => 503,
        }
    }

    /// The next step for a problem that names none of its own.
    fn usual_next(&self) -> &'static str {
        match self.kind {
            ProblemKind::Validation | ProblemKind::TooLarge => "correct that, and try again",
            ProblemKind::Auth | ProblemKind::Forbidden => "ask the colony's owner for access",
            ProblemKind::NotFound => "check the name or the id",
            ProblemKind::Conflict => "look at how things stand now, and decide again",
            ProblemKind::RateLimit | ProblemKind::Unavailable => "wait, and try again",
            ProblemKind::Server => "tell whoever runs the server",
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.next.iter().try_for_each(|next| write!(out, "; {next}"))
    }
}

impl From<Problem> for ErrorBody {
    fn from(problem: Problem) -> Self {
        let retry_after_ms = problem.retry_after().map(|delay| delay.as_micros().div_ceil(1000) as u64);
        let (status, next) =
            (problem.status(), problem.next.clone().unwrap_or_else(|| problem.usual_next().into()));
        let kind = if problem.kind == ProblemKind::Forbidden { ProblemKind::Auth } else { problem.kind };
        Self {
            error: Details {
                kind,
                message: problem.message,
                retryable: retry_after_ms.is_some(),
                retry_after_ms,
                status,
                next,
            },
        }
    }
}

impl From<ErrorBody> for Problem {
    fn from(ErrorBody { error }: ErrorBody) -> Self {
        let kind = if error.status == 403 { ProblemKind::Forbidden } else { error.kind };
        let problem = Self {
            retry_after: error.retry_after_ms.map(Duration::from_millis),
            ..Self::new(kind, error.message)
        };
        if error.next == problem.usual_next() { problem } else { problem.then(error.next) }
    }
}

impl From<githost::Error> for Problem {
    fn from(error: githost::Error) -> Self {
        let kind = match error {
            githost::Error::Invalid(_) => ProblemKind::Validation,
            githost::Error::Disk { .. } | githost::Error::Unavailable(_) => ProblemKind::Unavailable,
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
