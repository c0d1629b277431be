//! A running server without its doors: the colonies, who may enter them, and one typed operation for
//! each thing that a caller can do.

pub mod accounts;
pub mod backup;
mod clients;
mod colonies;
mod directory;
pub mod dispatch;
pub mod engine;
mod git;
mod index;
mod keyring;
mod keys;
pub mod migrate;
mod node;
pub mod ops;
mod passes;
mod runner;
pub mod tools;
mod upstream;
mod vault;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use colonies::Colonies;
use colony::Problem;
use config::Settings;
use directory::{Directory, Log};
use githost::store::{Folder, LocalDisk};
pub use index::{Index, Indexes};
use keyring::Keyring;
pub use keys::ADMIN_TOKEN_FILE;
use keys::Keys;
pub use node::{ClusterView, Peer, PeerCall};
use node::{Node, for_operator};
pub use ops::Access;
use runner::{Commons, Sandbox, Webhooks};

#[derive(Clone)]
pub struct Service(Arc<Inner>);

struct Inner {
    folder: Folder,
    settings: Settings,
    keys: Arc<Keys>,
    directory: Arc<Directory>,
    mailer: Option<accounts::Mailer>,
    colonies: Colonies,
    /// `None` if the data folder is all the storage that there is.
    node: Option<Arc<Node>>,
    searches: tools::Searches,
    /// Where HTTP is served, once it is.
    address: OnceLock<String>,
    /// Held for as long as this server runs.
    _lock: File,
}

impl Service {
    /// Takes over the data folder, creating it and its keys on the first start. Colonies load on first use.
    pub fn open(data: &Path, settings: Settings) -> Result<Self, Problem> {
        let models = Arc::new(models::Models::new(&settings.models).map_err(Problem::validation)?);
        let webhooks = Webhooks::start(&settings.webhooks).map_err(Problem::validation)?;
        settings
            .accounts
            .iter()
            .flat_map(|it| &it.providers)
            .try_for_each(|(name, it)| it.secret(name).map(drop))?;
        let mailer = settings
            .accounts
            .as_ref()
            .and_then(|it| it.mail.as_ref())
            .map(accounts::Mailer::new)
            .transpose()?;
        let (folder, lock) = take_folder(data).map_err(for_operator)?;
        require_kind(&folder, settings.cluster.stores()?.is_some())?;
        let (cluster, keyring) = node::connect(&settings.cluster)?.unzip();
        cluster.iter().try_for_each(cluster::Cluster::require_no_import).map_err(for_operator)?;
        let open = || {
            let keys = Arc::new(Keys::open(keyring.unwrap_or(Keyring::Files(folder.clone())))?);
            if cluster.is_some() {
                // For commands on this machine.
                folder.ensure(ADMIN_TOKEN_FILE, (keys::admin_token(&keys.keyring)? + "\n").as_bytes())?;
            }
            let log = cluster
                .clone()
                .map_or_else(|| Log::in_folder(&folder), |cluster| Ok(Log::Cluster(cluster)))?;
            let directory = Arc::new(Directory::open(log)?);
            directory.publish_signer(keys.signer().public_key())?;
            let commons = Commons {
                quotas: None,
                revision: 0,
                sandbox: Arc::new(Sandbox::open(&folder.path_of(""), &settings)),
                settings: settings.clone(),
                keys,
                directory,
                models,
                webhooks,
                residents: Default::default(),
                clients: Arc::default(),
            };
            Colonies::open(&folder, cluster.clone(), commons)
        };
        let colonies = open().map_err(for_operator)?;
        let Commons { keys, directory, .. } = colonies.commons.clone();
        let node = cluster.map(|cluster| Node::new(cluster, directory.clone(), keys.clone())).transpose()?;
        let (searches, address) = Default::default();
        Ok(Self(Arc::new(Inner {
            folder,
            settings,
            keys,
            directory,
            mailer,
            colonies,
            node,
            searches,
            address,
            _lock: lock,
        })))
    }

    /// Has colonies go on with their tests and reviews, though nobody has asked for them yet. A node first joins its cluster.
    /// `address` is the URL under which this machine reaches the server.
    pub fn start(&self, address: String) -> Result<(), Problem> {
        let address = self.0.address.get_or_init(|| address);
        if let Some(node) = &self.0.node {
            return node.start(
                self,
                &self.0.folder,
                self.0.settings.cluster.node_url.as_ref().unwrap_or(address),
            );
        }
        let service = self.clone();
        tokio::task::spawn_blocking(move || service.0.colonies.resume());
        Ok(())
    }

    /// For the addresses that the operator has named.
    pub fn http(&self) -> Result<reqwest::Client, Problem> {
        self.0.colonies.commons.clients.of(githost::remote::Reach::Anywhere)
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Where clients are told to find the server.
    pub fn url(&self) -> &str {
        self.0
            .settings
            .public_url
            .as_ref()
            .or(self.0.address.get())
            .map_or("", |url| url.trim_end_matches('/'))
    }

    pub fn host_key(&self) -> ssh_key::PrivateKey {
        self.0.keys.host.clone()
    }

    /// Stops every colony, and leaves each `repo.git` holding all that has landed. A node hands its colonies over.
    pub fn stop(&self) -> Result<(), Problem> {
        self.0.node.iter().for_each(|node| node.leave());
        self.0.colonies.stop()
    }
}

/// The data folder, created if need be, and the lock that keeps other servers out of it.
pub fn take_folder(data: &Path) -> githost::Result<(Folder, File)> {
    let data = std::path::absolute(data).map_err(|source| githost::Error::Disk {
        action: "find",
        path: data.into(),
        source,
    })?;
    let folder = Folder::create(Arc::new(LocalDisk), &data)?;
    let lock = lock(&folder.path_of("lock"))?;
    folder.tidy().map(|()| (folder, lock))
}

/// A folder of the other kind would look like a server that has lost everything.
fn require_kind(data: &Folder, is_node: bool) -> Result<(), Problem> {
    let path = data.path_of("");
    if is_node && data.path_of(colonies::OWN_FOLDER).exists() {
        Err(Problem::conflict(format!(
            "{} holds a server's own storage, and a node's folder is only a cache",
            path.display()
        ))
        .then("give the node another --data; `ft migrate --to cluster` brings this data along"))
    } else if !is_node && data.path_of(colonies::CACHE_FOLDER).exists() {
        Err(Problem::conflict(format!("{} is the cache of a cluster's node", path.display()))
            .then("give --database and --objects, or leave the cluster with `ft migrate --to embedded`"))
    } else {
        Ok(())
    }
}

fn lock(path: &Path) -> githost::Result<File> {
    let failed = |source| githost::Error::Disk { action: "lock", path: path.into(), source };
    let file = File::options().create(true).append(true).open(path).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(source)) => Err(failed(source)),
        Err(TryLockError::WouldBlock) => Err(failed(std::io::Error::other(
            "another server is using this data folder; stop it, or give this one its own --data",
        ))),
    }
}
