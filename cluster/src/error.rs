pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text is for the operator.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The text says what to change.
    #[error("{0}")]
    Setup(String),

    /// A write may or may not have been made.
    #[error("cannot use the database: {0}")]
    Database(String),

    #[error("cannot use the object store: {0}")]
    Objects(String),

    #[error("the object {object} is damaged: {fault}; restore it from a backup")]
    Damaged { object: String, fault: &'static str },

    #[error("the colony has passed to another node")]
    NotWriter,
}

impl Error {
    /// The cause in words for a client, without the addresses of the stores.
    pub fn brief(&self) -> String {
        match self {
            Self::Database(_) => "the cluster's database is not available".into(),
            Self::Objects(_) => "the cluster's object store is not available".into(),
            Self::Setup(_) | Self::Damaged { .. } | Self::NotWriter => self.to_string(),
        }
    }

    /// [`Self::brief`], while the rest goes to the log.
    fn report(&self) -> String {
        tracing::warn!("{self}");
        self.brief()
    }
}

impl From<Error> for githost::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Damaged { object, fault } => Self::damaged(object, fault),
            error => Self::Unavailable(error.report()),
        }
    }
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(githost::Error::from(error))
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(explain(&error))
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        Self::Objects(explain(&error))
    }
}

/// An error and its first cause, which these libraries leave out of their own text.
pub(crate) fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let first =
        std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
    let text = error.to_string();
    if text.contains(&first) { text } else { format!("{text}: {first}") }
}
