//! The keys of a policy, and their defaults.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// What each numeric key may be set to.
pub(crate) const RANGES: [(&str, RangeInclusive<f64>); 32] = [
    ("agents.builtin", 0.0..=1000.0),
    ("intents.contest_seconds", 0.0..=604_800.0),
    ("spend.cap_usd", 0.0..=1e9),
    ("spend.review_reserve_usd", 0.0..=1e9),
    ("tests.seconds", 1.0..=86_400.0),
    ("tests.setup_seconds", 1.0..=86_400.0),
    ("tests.quick_seconds", 0.0..=60.0),
    ("tests.memory_megabytes", 16.0..=1e6),
    ("tests.disk_megabytes", 1.0..=1e6),
    ("tests.output_megabytes", 1.0..=1e5),
    ("tests.processes", 4.0..=32_768.0),
    ("tests.retries", 0.0..=5.0),
    ("tests.gate_runs", 1.0..=16.0),
    ("modules.milliseconds", 10.0..=10_000.0),
    ("modules.memory_megabytes", 1.0..=4096.0),
    ("lanes.region_depth", 0.0..=16.0),
    ("agents.calls_per_second", 0.0..=1e6),
    ("agents.call_burst", 1.0..=1e6),
    ("agents.silence_seconds", 1.0..=604_800.0),
    ("intents.chain_depth", 0.0..=100.0),
    ("intents.fanout", 0.0..=1000.0),
    ("intents.stuck_minutes", 0.0..=1e6),
    ("field.claim_half_life_seconds", 1.0..=604_800.0),
    ("field.inhibition", 0.01..=0.99),
    ("field.age_step_seconds", 1.0..=604_800.0),
    ("field.age_cap", 0.0..=100.0),
    ("field.cochange_weight", 0.0..=100.0),
    ("field.import_weight", 0.0..=100.0),
    ("field.danger_weight", 0.0..=100.0),
    ("field.crowd", 1.0..=1e6),
    ("field.megafile_bytes", 0.0..=1e12),
    ("field.megafile_writers", 1.0..=100.0),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccessPolicy {
    /// Whether anyone may read the branches, tags and notes, with no token.
    pub public: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergePolicy {
    /// Whether edits to different lines of one file merge.
    pub text: bool,
    /// Whether two different insertions at one place both land.
    pub insertions: bool,
    /// Whether additions to one import list or table both land.
    pub lists: bool,
    /// The model, from the server's settings, that merges edits which overlap. With none they go back.
    pub resolver_model: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CodePolicy {
    /// Whether a change goes back if a file would parse worse, or a merge would declare something twice.
    pub syntax: bool,
    /// Whether it goes back if an import or a call would break.
    pub guards: bool,
    /// Whether a read still holds when its file has only gained declarations, or had its comments changed.
    pub revalidate: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LanePolicy {
    /// How many leading folders of a path name its region.
    pub region_depth: u8,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentPolicy {
    /// Tool calls that each agent may make, on average. With 0 there is no budget.
    pub calls_per_second: f64,
    /// Calls that it may make at once after a pause.
    pub call_burst: u32,
    /// After how long without a call an agent loses its lease.
    pub silence_seconds: u32,
    /// Whether agents are shown one another's lessons.
    pub lessons: bool,
    /// How many built-in agents the server keeps at work.
    pub builtin: u32,
    /// The built-in agent's model, from the server's settings, and the one for an intent that has come back twice.
    pub model: String,
    pub stronger_model: String,
}

impl AgentPolicy {
    pub fn model_after(&self, returns: u32) -> &str {
        if returns >= 2 && !self.stronger_model.is_empty() { &self.stronger_model } else { &self.model }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IntentPolicy {
    /// Whether a need that is declared again in other words is answered with the first.
    pub twins: bool,
    /// Whether the two limits on agent-declared intents below hold.
    pub gates: bool,
    /// How many may stand in a row before the next waits for a person.
    pub chain_depth: u32,
    /// How many one agent may declare in an hour before the next waits for a person.
    pub fanout: u32,
    /// After how long a lease without a change, or a change without a decision, counts as stuck.
    pub stuck_minutes: u32,
    /// How long a contest's first entry waits for those who are still at work.
    pub contest_seconds: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldPolicy {
    /// Whether a claim keeps other agents off its files.
    pub claims: bool,
    pub claim_half_life_seconds: u32,
    /// The strength below which a claim only repels. A fresh one has 1.
    pub inhibition: f64,
    /// The age that adds as much need as one step of priority, and the most steps that age adds.
    pub age_step_seconds: u32,
    pub age_cap: f64,
    /// How many steps of priority it costs that a file always changes with a held one.
    pub cochange_weight: f64,
    /// How many it costs that a file imports a held one, or is imported by it.
    pub import_weight: f64,
    /// Whether such a file is kept from agents altogether, once a change for either intent has come back.
    pub import_claims: bool,
    /// How many steps of priority a fresh rejection on a file costs.
    pub danger_weight: f64,
    /// Whether a contended region with `crowd` holders admits agents only as fast as it lands.
    pub admission: bool,
    pub crowd: u32,
    /// Whether a source file of this size, that grows fast with this many writers, is to be split.
    pub megafile: bool,
    pub megafile_bytes: u64,
    pub megafile_writers: u32,
}

impl FieldPolicy {
    pub fn follows_imports(&self) -> bool {
        self.import_claims || self.import_weight > 0.0
    }
}

impl Default for MergePolicy {
    fn default() -> Self {
        Self { text: true, insertions: true, lists: true, resolver_model: String::new() }
    }
}

impl Default for CodePolicy {
    fn default() -> Self {
        Self { syntax: true, guards: true, revalidate: true }
    }
}

impl Default for LanePolicy {
    fn default() -> Self {
        Self { region_depth: 2 }
    }
}

impl Default for AgentPolicy {
    fn default() -> Self {
        Self {
            calls_per_second: 4.0,
            call_burst: 20,
            silence_seconds: 600,
            lessons: true,
            builtin: 0,
            model: String::new(),
            stronger_model: String::new(),
        }
    }
}

impl Default for IntentPolicy {
    fn default() -> Self {
        Self { twins: true, gates: true, chain_depth: 2, fanout: 5, stuck_minutes: 30, contest_seconds: 600 }
    }
}

impl Default for FieldPolicy {
    fn default() -> Self {
        Self {
            claims: true,
            claim_half_life_seconds: 300,
            inhibition: 0.5,
            age_step_seconds: 600,
            age_cap: 4.0,
            cochange_weight: 5.0,
            import_weight: 0.0,
            import_claims: true,
            danger_weight: 2.0,
            admission: true,
            crowd: 8,
            megafile: true,
            megafile_bytes: 40_000,
            megafile_writers: 5,
        }
    }
}
