//! Secrets that the server must be able to use again: encrypted if they were given to it, and otherwise derived.

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::keys::random;

pub struct Vault(Hmac<Sha256>);

impl Vault {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    pub fn derive(&self, purpose: &str, salt: &str) -> [u8; 32] {
        self.0.clone().chain_update(format!("\0vault\0{purpose}\0{salt}")).finalize().into_bytes().into()
    }

    /// It opens only for the same `owner`.
    pub fn seal(&self, owner: &str, secret: &str) -> String {
        let (nonce, mut sealed) = (random::<NONCE_LEN>(), secret.as_bytes().to_vec());
        let done = self.key(owner).seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut sealed,
        );
        done.map(|()| const_hex::encode([&nonce[..], &sealed].concat()))
            .expect("a secret is never too long to encrypt")
    }

    pub fn open(&self, owner: &str, sealed: &str) -> Option<String> {
        let mut bytes = const_hex::decode(sealed).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let secret =
            self.key(owner).open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?;
        String::from_utf8(secret.to_vec()).ok()
    }

    fn key(&self, owner: &str) -> LessSafeKey {
        LessSafeKey::new(
            UnboundKey::new(&CHACHA20_POLY1305, &self.derive("seal", owner))
                .expect("the key has the right length"),
        )
    }
}
