//! SSH signatures on commits, as `git verify-commit` checks them.

use std::fmt;

use bstr::ByteSlice;
use ed25519_dalek::{Signer as _, SigningKey};
use ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_key::{Algorithm, HashAlg, LineEnding, PublicKey, Signature, SshSig};

use crate::Fault;

const NAMESPACE: &str = "git";
const HEADER: &[u8] = b"gpgsig";

pub struct Signer {
    key: SigningKey,
    public: PublicKey,
}

impl Signer {
    pub fn new(seed: &[u8; 32]) -> Self {
        let key = SigningKey::from_bytes(seed);
        let public = KeyData::Ed25519(Ed25519PublicKey(key.verifying_key().to_bytes())).into();
        Self { key, public }
    }

    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    /// `commit` with a signature over all of it as its last header.
    pub fn sign(&self, commit: &[u8]) -> Vec<u8> {
        let armor = self.armored_signature(commit).expect("an Ed25519 signature always encodes");
        let (headers, message) = commit.split_at(commit.find("\n\n").map_or(commit.len(), |end| end + 1));
        let mut signed = Vec::with_capacity(commit.len() + armor.len() + 16);
        signed.extend_from_slice(headers);
        signed.extend_from_slice(HEADER);
        for line in armor.as_bytes().lines_with_terminator() {
            signed.push(b' ');
            signed.extend_from_slice(line);
        }
        signed.extend_from_slice(message);
        signed
    }

    /// `ssh_key`'s own signing derives the key afresh each time, which doubles the cost.
    fn armored_signature(&self, payload: &[u8]) -> ssh_key::Result<String> {
        let raw = self.key.sign(&SshSig::signed_data(NAMESPACE, HashAlg::Sha256, payload)?);
        let signature = Signature::new(Algorithm::Ed25519, raw.to_bytes())?;
        SshSig::new(self.public.key_data().clone(), NAMESPACE, HashAlg::Sha256, signature)?
            .to_pem(LineEnding::LF)
    }
}

/// The keys whose signatures count, in git's allowed-signers format as text.
#[derive(Debug, Clone, Default)]
pub struct Signers(pub Vec<(String, PublicKey)>);

#[derive(Debug, thiserror::Error)]
#[error("line {0} is not `<principal> [namespaces=\"git\"] <key type> <key>`")]
pub struct BadSigners(usize);

impl Signers {
    pub fn parse(text: &str) -> Result<Self, BadSigners> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let entries =
            lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(|(number, line)| {
                // Any other option narrows where a key counts, so ignoring it would accept too much.
                let words: Vec<_> =
                    line.split_whitespace().filter(|word| *word != "namespaces=\"git\"").collect();
                let key = PublicKey::from_openssh(&words.get(1..).unwrap_or_default().join(" "));
                key.map(|key| (words[0].to_owned(), key)).map_err(|_| BadSigners(number))
            });
        entries.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn check(&self, commit: &[u8]) -> Result<(), Fault> {
        let (payload, armor) = split_signature(commit);
        let signature = SshSig::from_pem(armor).map_err(|_| Fault::Unsigned)?;
        let signer = self.0.iter().find(|(_, key)| key.key_data() == signature.public_key());
        let (_, key) = signer.ok_or(Fault::UnknownKey)?;
        key.verify(NAMESPACE, &payload, &signature).map_err(|_| Fault::BadSignature)
    }
}

impl fmt::Display for Signers {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (principal, key) in &self.0 {
            writeln!(
                out,
                "{principal} namespaces=\"{NAMESPACE}\" {}",
                key.to_openssh().map_err(|_| fmt::Error)?
            )?;
        }
        Ok(())
    }
}

/// A commit without its signature, and the signature.
fn split_signature(commit: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut payload, mut armor) = (Vec::with_capacity(commit.len()), Vec::new());
    let (mut in_headers, mut in_signature) = (true, false);
    for line in commit.lines_with_terminator() {
        in_headers &= line != b"\n";
        let continued = line.strip_prefix(HEADER).or(in_signature.then_some(line));
        let part = continued.and_then(|rest| rest.strip_prefix(b" ")).filter(|_| in_headers);
        in_signature = part.is_some();
        match part {
            Some(part) => armor.extend_from_slice(part),
            None => payload.extend_from_slice(line),
        }
    }
    (payload, armor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_counts_only_for_its_own_commit_and_a_listed_key() {
        let signer = Signer::new(&[1; 32]);
        let listed = Signers(vec![("a@example.test".into(), signer.public_key().clone())]).to_string();
        let signers = Signers::parse(&format!("\u{feff}# keys\r\n\r\n{}\r\n", listed.trim())).unwrap();
        let commit = b"tree 1\nauthor A\n\nSubject\n\ngpgsig in the message\n";
        let signed = signer.sign(commit);

        assert_eq!(signers.check(&signed), Ok(()));
        assert_eq!(signers.check(&signed.replace("Subject", "Other")), Err(Fault::BadSignature));
        assert_eq!(signers.check(&Signer::new(&[2; 32]).sign(commit)), Err(Fault::UnknownKey));
        assert_eq!(signers.check(commit), Err(Fault::Unsigned));
        assert!(Signers::parse(&listed.replace("namespaces=\"git\"", "valid-before=\"20200101\"")).is_err());
    }
}
