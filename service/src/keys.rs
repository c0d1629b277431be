//! The server's own secrets, each a file that only its user can read.

use std::sync::Arc;

use githost::store::Folder;
use githost::{Error, Result};
use notes::Signer;
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey, PublicKey};

use crate::passes::Passes;
use crate::vault::Vault;

pub const ADMIN_TOKEN_FILE: &str = "admin.token";
const SIGNING_KEY_FILE: &str = "signing.key";
const HOST_KEY_FILE: &str = "ssh_host.key";

const PASS_KEY_FILE: &str = "pass.key";
pub const FILES: [&str; 4] = [ADMIN_TOKEN_FILE, SIGNING_KEY_FILE, HOST_KEY_FILE, PASS_KEY_FILE];

pub struct Keys {
    pub passes: Passes,
    pub vault: Vault,
    folder: Folder,
    pub admin_digest: String,
    pub host: PrivateKey,
    signer: RwLock<Arc<Signer>>,
}

impl Keys {
    pub fn open(folder: &Folder) -> Result<Self> {
        folder.tidy()?;
        let read_key = |name| {
            let pem = read_or_create(folder, name, || key_file(&random()))?;
            PrivateKey::from_openssh(pem).map_err(|cause| Error::damaged(folder.path_of(name), cause))
        };
        let signing = read_key(SIGNING_KEY_FILE)?;
        let not_ed25519 =
            || Error::damaged(folder.path_of(SIGNING_KEY_FILE), "it is not a plain Ed25519 key");
        let signer = Signer::new(signing.key_data().ed25519().ok_or_else(not_ed25519)?.private.as_ref());
        let secret = read_secret(folder, PASS_KEY_FILE)?;
        Ok(Self {
            passes: Passes::new(secret.as_bytes()),
            vault: Vault::new(secret.as_bytes()),
            folder: folder.clone(),
            admin_digest: digest(&read_secret(folder, ADMIN_TOKEN_FILE)?),
            host: read_key(HOST_KEY_FILE)?,
            signer: RwLock::new(Arc::new(signer)),
        })
    }

    pub fn signer(&self) -> Arc<Signer> {
        self.signer.read().clone()
    }

    /// Replaces the signing key, once `publish` has made the new one known.
    pub fn rotate(&self, publish: impl FnOnce(&PublicKey) -> Result<()>) -> Result<()> {
        let (seed, mut current) = (random(), self.signer.write());
        let signer = Signer::new(&seed);
        publish(signer.public_key())?;
        self.folder.replace(SIGNING_KEY_FILE, key_file(&seed).as_bytes())?;
        *current = Arc::new(signer);
        Ok(())
    }
}

pub fn new_token() -> String {
    format!("ft_{}", const_hex::encode(random::<24>()))
}

/// All that is stored of a token.
pub fn digest(token: &str) -> String {
    const_hex::encode(Sha256::digest(token))
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

fn key_file(seed: &[u8; 32]) -> String {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(seed));
    key.to_openssh(LineEnding::LF).expect("an Ed25519 key always encodes").to_string()
}

fn read_secret(folder: &Folder, name: &str) -> Result<String> {
    /// A shorter one was not made here, and could be guessed.
    const MIN_BYTES: usize = 20;
    let secret = read_or_create(folder, name, || new_token() + "\n")?.trim().to_owned();
    if secret.len() < MIN_BYTES {
        return Err(Error::damaged(folder.path_of(name), "it holds no secret (delete it to get a new one)"));
    }
    Ok(secret)
}

fn read_or_create(folder: &Folder, name: &str, create: impl FnOnce() -> String) -> Result<String> {
    if let Some(content) = folder.map_if_present(name)? {
        return Ok(String::from_utf8_lossy(&content).into_owned());
    }
    let content = create();
    folder.replace(name, content.as_bytes())?;
    Ok(content)
}
