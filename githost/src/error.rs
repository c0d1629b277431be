use std::io;
use std::path::PathBuf;

use crate::ObjectId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What a client sent cannot be accepted.
    #[error("{0}")]
    Invalid(String),
    #[error("object {0} is missing")]
    Missing(ObjectId),
    #[error("cannot {action} {}: {source}", path.display())]
    Disk { action: &'static str, path: PathBuf, source: io::Error },
    /// A stored file does not hold what was written to it.
    #[error("{} is damaged: {detail}; restore it from a backup", path.display())]
    Damaged { path: PathBuf, detail: String },
    /// Something that storage rests on is away for now. The text is fit for a client.
    #[error("{0}")]
    Unavailable(String),

    #[error("the client has gone away")]
    Disconnected,
    #[error("the work was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    pub fn damaged(path: impl Into<PathBuf>, detail: impl ToString) -> Self {
        Self::Damaged { path: path.into(), detail: detail.to_string() }
    }

    /// The cause in words for a client, without the server's file names. Those go to the log.
    pub fn report(&self) -> String {
        let cause = match self {
            Self::Disk { action, source, .. } => format!("the server cannot {action} its storage: {source}"),
            Self::Damaged { detail, .. } => format!("a file on the server is damaged: {detail}"),
            _ => return self.to_string(),
        };
        tracing::error!("{self}");
        cause
    }
}
