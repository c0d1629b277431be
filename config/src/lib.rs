//! Server settings, colony policy and every limit.

mod accounts;
mod cluster;
pub mod limits;
mod network;
mod outside;
mod path_patterns;
mod policy;
mod preset;
mod review;
mod sections;
mod settings;
mod testing;

pub use accounts::{AccountSettings, MailSettings, SignInSettings};
pub use cluster::{CLUSTER_KEY, ClusterSettings};
pub use network::is_public;
pub use outside::{ModelSettings, Provider, WebhookSettings, secret};
pub use path_patterns::PathPatterns;
pub use policy::{Policy, PolicyChange};
pub use preset::Preset;
pub use review::{Danger, ReviewPolicy, SpendPolicy};
pub use sections::{
    AccessPolicy, AgentPolicy, CodePolicy, FieldPolicy, IntentPolicy, LanePolicy, MergePolicy,
};
pub use settings::{Committer, Limits, SandboxSettings, Settings, Storage};
pub use testing::{ModulePolicy, TestPolicy};

/// A setting that cannot be used. The text names the setting and what would be accepted.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
