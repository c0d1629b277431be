//! Resume keys and lease tokens. Each names its holder and carries a MAC, so neither is stored.

use colony::{AgentName, ColonyName};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

const RESUME: &str = "ftr";
const LEASE: &str = "ftl";
const PROXY: &str = "ftp";
/// Safe in a URL's password, and in no name.
const SEPARATOR: char = '~';
const MAC_BYTES: usize = 16;

pub struct Passes(Hmac<Sha256>);

/// What a lease token says.
pub struct LeasePass {
    pub agent: AgentName,
    pub serial: u64,
    pub expires: Timestamp,
}

impl Passes {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    /// Counts only beside the token or key of the agent's parent.
    pub fn resume_key(&self, colony: &ColonyName, agent: &AgentName) -> String {
        self.seal(&[RESUME, colony.as_str(), agent.as_str()], "")
    }

    pub fn resumed(&self, key: &str) -> Option<(ColonyName, AgentName)> {
        let [RESUME, colony, agent] = self.open(key, "")?[..] else { return None };
        colony.parse().ok().zip(agent.parse().ok())
    }

    /// `issuer` is the digest or fingerprint of the credential that took the lease. The token dies with that.
    pub fn lease_token(
        &self,
        colony: &ColonyName,
        issuer: &str,
        LeasePass { agent, serial, expires }: &LeasePass,
    ) -> String {
        self.seal(
            &[LEASE, agent.as_str(), &serial.to_string(), &expires.as_second().to_string()],
            &format!("{colony} {issuer}"),
        )
    }

    /// Whose lease token this claims to be, unchecked.
    pub fn claimed_lessee(token: &str) -> Option<AgentName> {
        token.strip_prefix(LEASE)?.strip_prefix(SEPARATOR)?.split(SEPARATOR).next()?.parse().ok()
    }

    pub fn leased(&self, token: &str, colony: &ColonyName, issuer: &str) -> Option<LeasePass> {
        let [LEASE, agent, serial, expires] = self.open(token, &format!("{colony} {issuer}"))?[..] else {
            return None;
        };
        Some(LeasePass {
            agent: agent.parse().ok()?,
            serial: serial.parse().ok()?,
            expires: Timestamp::from_second(expires.parse().ok()?).ok()?,
        })
    }

    /// Stands in over HTTP for the SSH key with the fingerprint `issuer`.
    pub fn proxy_token(&self, colony: &ColonyName, issuer: &str, expires: Timestamp) -> String {
        self.seal(&[PROXY, &const_hex::encode(issuer), &expires.as_second().to_string()], colony.as_str())
    }

    /// The fingerprint for which `token` still stands in.
    pub fn proxied(&self, token: &str, colony: &str, now: Timestamp) -> Option<String> {
        let [PROXY, issuer, expires] = self.open(token, colony)?[..] else { return None };
        (expires.parse::<i64>().ok()? > now.as_second()).then_some(())?;
        String::from_utf8(const_hex::decode(issuer).ok()?).ok()
    }

    fn seal(&self, fields: &[&str], context: &str) -> String {
        let body = fields.join(&SEPARATOR.to_string());
        format!(
            "{body}{SEPARATOR}{}",
            const_hex::encode(&self.mac(&body, context).finalize().into_bytes()[..MAC_BYTES])
        )
    }

    fn open<'a>(&self, pass: &'a str, context: &str) -> Option<Vec<&'a str>> {
        let (body, tag) = pass.rsplit_once(SEPARATOR)?;
        let tag: [u8; MAC_BYTES] = const_hex::decode_to_array(tag).ok()?;
        self.mac(body, context).verify_truncated_left(&tag).ok().map(|()| body.split(SEPARATOR).collect())
    }

    fn mac(&self, body: &str, context: &str) -> Hmac<Sha256> {
        self.0.clone().chain_update(context).chain_update([0]).chain_update(body)
    }
}
