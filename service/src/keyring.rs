//! Where the server's secrets are kept.

use std::path::PathBuf;

use cluster::Cluster;
use githost::store::Folder;
use githost::{Error, Result};

use crate::vault::Vault;

pub enum Keyring {
    /// Each is a file that only the server's user can read.
    Files(Folder),
    /// Each is a row, encrypted under a key that the cluster's stores never see.
    Cluster(Cluster, Box<Vault>),
}

impl Keyring {
    pub fn of_cluster(cluster: &Cluster, key: &str) -> Self {
        Self::Cluster(cluster.clone(), Vault::new(key.as_bytes()).into())
    }

    pub fn read_or_create(&self, name: &str, create: impl FnOnce() -> String) -> Result<String> {
        match self {
            Self::Files(folder) => match folder.map_if_present(name)? {
                Some(content) => Ok(String::from_utf8_lossy(&content).into_owned()),
                None => {
                    let content = create();
                    folder.replace(name, content.as_bytes()).map(|()| content)
                }
            },
            Self::Cluster(cluster, vault) => {
                let offer = || cluster.offer_secret(name, &vault.seal(name, &create()));
                let sealed = cluster.secret(name)?.map_or_else(offer, Ok)?;
                let variable = config::CLUSTER_KEY;
                let wrong = || {
                    Error::Invalid(format!(
                        "{variable} is not this cluster's key; give every node the same one"
                    ))
                };
                vault.open(name, &sealed).ok_or_else(wrong)
            }
        }
    }

    pub fn replace(&self, name: &str, content: &str) -> Result<()> {
        match self {
            Self::Files(folder) => folder.replace(name, content.as_bytes()),
            Self::Cluster(cluster, vault) => Ok(cluster.replace_secret(name, &vault.seal(name, content))?),
        }
    }

    /// `to` must be empty, and this one must have been opened by [`crate::keys::Keys`].
    pub fn copy_to(&self, to: &Self) -> Result<()> {
        crate::keys::FILES.iter().try_for_each(|name| {
            let content = self.read_or_create(name, String::new)?;
            to.read_or_create(name, || content).map(drop)
        })
    }

    /// For a message.
    pub fn path_of(&self, name: &str) -> PathBuf {
        match self {
            Self::Files(folder) => folder.path_of(name),
            Self::Cluster(..) => format!("the cluster's {name}").into(),
        }
    }
}
