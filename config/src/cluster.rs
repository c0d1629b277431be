//! The settings that make a server one node of a cluster.

use std::time::Duration;

use serde::Deserialize;

use crate::Error;
use crate::outside::check_url;

/// The environment variable with the secret under which a cluster's keys are stored.
pub const CLUSTER_KEY: &str = "FT_CLUSTER_KEY";

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSettings {
    /// A `postgres://` address, which may hold a password.
    pub database: Option<String>,
    /// `s3://bucket/prefix`.
    pub objects: Option<String>,
    /// Where the other nodes reach this one.
    pub node_url: Option<String>,
    /// For how long a file that nothing needs any more stays in the object store.
    pub garbage_seconds: u32,
}

impl ClusterSettings {
    /// The addresses of the database and the object store, unless the server keeps its own storage.
    pub fn stores(&self) -> Result<Option<(&str, &str)>, Error> {
        self.node_url.iter().try_for_each(|url| check_url("--node-url (cluster.node_url)", url))?;
        match (self.database.as_deref(), self.objects.as_deref()) {
            (Some(database), Some(objects)) => Ok(Some((database.trim(), objects.trim()))),
            (None, None) if self.node_url.is_none() => Ok(None),
            _ => Err(Error(
                "a cluster takes both --database postgres://… and --objects s3://… (cluster.database and cluster.objects)".into(),
            )),
        }
    }

    pub fn garbage_delay(&self) -> Duration {
        Duration::from_secs(self.garbage_seconds.into())
    }

    pub fn key(&self) -> Result<String, Error> {
        /// It is used as it is, so it must not be one that could be guessed.
        const MIN_BYTES: usize = 32;
        crate::secret(CLUSTER_KEY, CLUSTER_KEY).ok().filter(|key| key.len() >= MIN_BYTES).ok_or_else(|| {
            Error(format!(
                "a cluster's keys are stored encrypted, so set {CLUSTER_KEY} to the same secret of {MIN_BYTES} or more \
                 characters on every node; `openssl rand -hex 32` makes one. Keep a copy of it"
            ))
        })
    }
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self { database: None, objects: None, node_url: None, garbage_seconds: 3600 }
    }
}

impl std::fmt::Debug for ClusterSettings {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("ClusterSettings").field("objects", &self.objects).finish_non_exhaustive()
    }
}
