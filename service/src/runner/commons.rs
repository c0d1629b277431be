use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use colony::ColonyName;
use config::Settings;
use models::Models;
use tokio::sync::watch;

use crate::directory::Directory;
use crate::keys::Keys;

use super::{Sandbox, Webhooks};

/// What the colonies of a server share.
#[derive(Clone)]
pub struct Commons {
    pub settings: Settings,
    pub keys: Arc<Keys>,
    pub directory: Arc<Directory>,
    pub sandbox: Arc<Sandbox>,
    pub models: Arc<Models>,
    pub webhooks: Webhooks,
    /// For an account's colony.
    pub quotas: Option<Arc<config::AccountSettings>>,
    /// That account's revision, of which the three above were made.
    pub revision: u64,
    pub clients: Arc<crate::clients::Clients>,
    /// The built-in agents that each running colony wants, if it wants any.
    pub residents: watch::Sender<BTreeMap<ColonyName, u32>>,
}

impl Commons {
    pub fn start_mark(&self, colony: &ColonyName) -> PathBuf {
        start_mark(&self.sandbox.data, colony)
    }
}

/// A folder that is there if the colony has work of its own, such as tests, and so is loaded when the server starts.
pub fn start_mark(data: &Path, colony: &ColonyName) -> PathBuf {
    super::testers::folder_of(data, colony).join("load-at-start")
}
