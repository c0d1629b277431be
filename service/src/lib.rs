//! A running server without its doors: the colonies, who may enter them, and one typed operation for
//! each thing that a caller can do.

pub mod accounts;
pub mod backup;
mod clients;
mod colonies;
mod directory;
pub mod engine;
mod git;
mod index;
mod keys;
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
use directory::Directory;
use githost::store::{Folder, LocalDisk};
pub use index::{Index, Indexes};
pub use keys::ADMIN_TOKEN_FILE;
use keys::Keys;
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
        let open = || {
            let data = std::path::absolute(data).map_err(|source| githost::Error::Disk {
                action: "find",
                path: data.into(),
                source,
            })?;
            let folder = Folder::create(Arc::new(LocalDisk), &data)?;
            let lock = lock(&folder.path_of("lock"))?;
            let keys = Arc::new(Keys::open(&folder)?);
            let directory = Arc::new(Directory::open(folder.subfolder("directory")?)?);
            directory.publish_signer(keys.signer().public_key())?;
            let sandbox = Arc::new(Sandbox::open(&data, &settings));
            let colonies = Colonies::open(
                &folder,
                directory.clone(),
                Commons {
                    quotas: None,
                    settings: settings.clone(),
                    keys: keys.clone(),
                    sandbox,
                    models,
                    webhooks,
                    residents: Default::default(),
                    clients: Arc::default(),
                },
            )?;
            let (searches, address) = Default::default();
            Ok(Self(Arc::new(Inner {
                folder,
                settings,
                keys,
                directory,
                mailer,
                colonies,
                searches,
                address,
                _lock: lock,
            })))
        };
        // This goes to the operator, so it keeps the file names.
        open().map_err(|error: githost::Error| Problem::server(error.to_string()))
    }

    /// Has colonies go on with their tests and reviews, though nobody has asked for them yet.
    pub fn resume(&self) {
        let service = self.clone();
        tokio::task::spawn_blocking(move || service.0.colonies.resume());
    }

    /// For the addresses that the operator has named.
    pub fn http(&self) -> Result<reqwest::Client, Problem> {
        self.0.colonies.commons.clients.of(githost::remote::Reach::Anywhere)
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Tells the service the URL under which this machine reaches it.
    pub fn set_address(&self, url: String) {
        self.0.address.get_or_init(|| url);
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

    /// Stops every colony, and leaves each `repo.git` holding all that has landed.
    pub fn stop(&self) -> Result<(), Problem> {
        self.0.colonies.stop()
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
