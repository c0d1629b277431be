//! The server's own secrets.

use std::sync::Arc;

use githost::{Error, Result};
use notes::Signer;
use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey, PublicKey};

use crate::keyring::Keyring;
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
    pub keyring: Keyring,
    pub admin_digest: String,
    pub host: PrivateKey,
    signer: RwLock<Arc<Signer>>,
    rotating: Mutex<()>,
}

impl Keys {
    pub fn open(keyring: Keyring) -> Result<Self> {
        let (signer, secret) = (read_signer(&keyring)?, read_secret(&keyring, PASS_KEY_FILE)?);
        Ok(Self {
            passes: Passes::new(secret.as_bytes()),
            vault: Vault::new(secret.as_bytes()),
            admin_digest: digest(&admin_token(&keyring)?),
            host: read_key(&keyring, HOST_KEY_FILE)?,
            signer: RwLock::new(signer),
            rotating: Mutex::default(),
            keyring,
        })
    }

    /// Takes up a signing key that another node has put in place.
    pub fn reload_signer(&self) -> Result<()> {
        let _rotating = self.rotating.lock();
        let signer = read_signer(&self.keyring)?;
        *self.signer.write() = signer;
        Ok(())
    }

    pub fn signer(&self) -> Arc<Signer> {
        self.signer.read().clone()
    }

    /// Replaces the signing key, once `publish` has made the new one known.
    pub fn rotate(&self, publish: impl FnOnce(&PublicKey) -> Result<()>) -> Result<()> {
        let (seed, _rotating) = (random(), self.rotating.lock());
        let signer = Signer::new(&seed);
        publish(signer.public_key())?;
        self.keyring.replace(SIGNING_KEY_FILE, &key_file(&seed))?;
        *self.signer.write() = Arc::new(signer);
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

pub fn admin_token(keyring: &Keyring) -> Result<String> {
    read_secret(keyring, ADMIN_TOKEN_FILE)
}

fn read_key(keyring: &Keyring, name: &str) -> Result<PrivateKey> {
    let pem = keyring.read_or_create(name, || key_file(&random()))?;
    PrivateKey::from_openssh(pem).map_err(|cause| Error::damaged(keyring.path_of(name), cause))
}

fn read_signer(keyring: &Keyring) -> Result<Arc<Signer>> {
    let key = read_key(keyring, SIGNING_KEY_FILE)?;
    let not_ed25519 = || Error::damaged(keyring.path_of(SIGNING_KEY_FILE), "it is not a plain Ed25519 key");
    Ok(Arc::new(Signer::new(key.key_data().ed25519().ok_or_else(not_ed25519)?.private.as_ref())))
}

fn read_secret(keyring: &Keyring, name: &str) -> Result<String> {
    /// A shorter one was not made here, and could be guessed.
    const MIN_BYTES: usize = 20;
    let secret = keyring.read_or_create(name, || new_token() + "\n")?.trim().to_owned();
    if secret.len() < MIN_BYTES {
        return Err(Error::damaged(keyring.path_of(name), "it holds no secret (delete it to get a new one)"));
    }
    Ok(secret)
}
