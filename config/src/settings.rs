//! The server's own settings, from `ft serve --config FILE`.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::outside::check_url;
use crate::{Error, ModelSettings, WebhookSettings};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The data folder. A relative path starts at the settings file.
    pub data: Option<PathBuf>,
    pub http: SocketAddr,
    pub ssh: SocketAddr,
    /// Where clients reach the server, if that is through a name or a proxy.
    pub public_url: Option<String>,
    /// Further host names under which MCP is served. Addresses and `localhost` always are.
    pub allowed_hosts: Vec<String>,
    pub committer: Committer,
    pub limits: Limits,
    pub storage: Storage,
    pub sandbox: SandboxSettings,
    pub models: BTreeMap<String, ModelSettings>,
    pub webhooks: Vec<WebhookSettings>,
    /// Without these, there are no accounts.
    pub accounts: Option<crate::AccountSettings>,
    pub cluster: crate::ClusterSettings,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Test runs at once, over all colonies.
    pub runs: NonZero<usize>,
    /// If the server is root, the user and group that tests run as. Nothing else should use it.
    pub user_id: NonZero<u32>,
}

/// Who commits, and so signs, every landing.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Committer {
    pub name: String,
    pub email: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_pack_bytes: u64,
    pub max_object_bytes: u64,
    pub max_refs_per_push: usize,
    pub max_lfs_bytes: u64,
    /// Open connections, over HTTP and SSH together.
    pub max_connections: u32,
    /// After how long a connection on which nothing moves is closed. A pre-push hook can run for minutes.
    pub idle_seconds: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// Journal size at which a colony takes a checkpoint.
    pub checkpoint_bytes: u64,
    /// Memory for decoded git objects, shared by all colonies.
    pub object_cache_bytes: u64,
    /// Memory for the indexes, shared by all colonies.
    pub index_cache_bytes: u64,
    /// Memory for what is known of parsed files, shared by all colonies.
    pub code_cache_bytes: u64,
    /// Disk for the packs that clones were sent, shared by all colonies.
    pub served_pack_bytes: u64,
    /// The least growth for which a colony is repacked.
    pub repack_bytes: u64,
    /// Past this many colonies in memory, loading one unloads an idle one.
    pub loaded_colonies: usize,
}

impl Settings {
    pub fn read(file: &Path) -> Result<Self, Error> {
        let in_file = |cause: &dyn std::fmt::Display| Error(format!("{}: {cause}", file.display()));
        let text = std::fs::read_to_string(file).map_err(|cause| in_file(&cause))?;
        let mut settings = Self::parse(&text).map_err(|cause| in_file(&cause))?;
        settings.data = settings.data.map(|data| file.parent().unwrap_or(file).join(data));
        Ok(settings)
    }

    fn parse(text: &str) -> Result<Self, Error> {
        let settings: Self = toml::from_str(text).map_err(|cause| {
            Error(cause.to_string().replace(
                "invalid socket address syntax",
                "write an IP address and a port, such as 127.0.0.1:7420",
            ))
        })?;
        if settings.data.as_ref().is_some_and(|data| data.starts_with("~")) {
            return Err(Error(
                "data starts with ~, which only a shell expands; write the path in full".into(),
            ));
        }
        settings.committer.check()?;
        settings.accounts.iter().try_for_each(crate::AccountSettings::check)?;
        settings.public_url.iter().try_for_each(|url| check_url("public_url", url))?;
        settings.webhooks.iter().try_for_each(|hook| check_url("webhooks.url", &hook.url))?;
        settings.models.iter().try_for_each(|(name, model)| model.check(name))?;
        Ok(settings)
    }
}

impl Committer {
    /// Both parts go into commit headers, and the address also into the allowed-signers file.
    fn check(&self) -> Result<(), Error> {
        let breaks_header = |c: char| c.is_control() || "<>".contains(c);
        if self.name.trim().is_empty() || self.name.contains(breaks_header) {
            return Err(Error("committer.name must be one line of text without < or >".into()));
        }
        let in_address = |c: char| c.is_ascii_alphanumeric() || "@.+-_".contains(c);
        if !self.email.contains('@') || !self.email.chars().all(in_address) {
            return Err(Error("committer.email must be a plain address, such as trunk@example.com".into()));
        }
        Ok(())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            data: None,
            http: (Ipv4Addr::LOCALHOST, 7420).into(),
            ssh: (Ipv4Addr::LOCALHOST, 7422).into(),
            public_url: None,
            allowed_hosts: Vec::new(),
            committer: Committer::default(),
            limits: Limits::default(),
            storage: Storage::default(),
            sandbox: SandboxSettings::default(),
            models: BTreeMap::new(),
            webhooks: Vec::new(),
            accounts: None,
            cluster: crate::ClusterSettings::default(),
        }
    }
}

impl Default for SandboxSettings {
    fn default() -> Self {
        const {
            Self {
                runs: NonZero::new(4).expect("not zero"),
                user_id: NonZero::new(65_533).expect("not zero"),
            }
        }
    }
}

impl Default for Committer {
    fn default() -> Self {
        Self { name: "FireTrident".into(), email: "trunk@firetrident.invalid".into() }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_pack_bytes: 8 << 30,
            max_object_bytes: 256 << 20,
            max_refs_per_push: 100_000,
            max_lfs_bytes: 8 << 30,
            max_connections: 50_000,
            idle_seconds: 1800,
        }
    }
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            checkpoint_bytes: 16 << 20,
            object_cache_bytes: 24 << 20,
            index_cache_bytes: 8 << 20,
            code_cache_bytes: 16 << 20,
            served_pack_bytes: 1 << 30,
            repack_bytes: 64 << 20,
            loaded_colonies: 400,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_key_is_named_with_its_line_and_the_right_keys() {
        let message = Settings::parse("[limits]\nmax_pak_bytes = 1\n").unwrap_err().to_string();
        for part in ["line 2", "max_pak_bytes", "max_pack_bytes"] {
            assert!(message.contains(part), "{message}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean = Settings::parse("http = \"127.0.0.1:80\"\n").unwrap();
        assert_eq!(Settings::parse("\u{feff}http = \"127.0.0.1:80\"\r\n\r\n").unwrap(), clean);
        assert_eq!(clean.http.port(), 80);
    }

    #[test]
    fn a_committer_cannot_add_a_commit_header() {
        assert!(Settings::parse("[committer]\nname = \"A\\nparent 1\"\n").is_err());
        assert!(Settings::parse("[committer]\nemail = \"a@b c\"\n").is_err());
    }
}
