//! The policy keys for review and for model spend.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Error, PathPatterns, Preset};

/// A number outside its range is taken for the nearest end.
pub(crate) const CLAMPED: [(&str, RangeInclusive<f64>); 18] = [
    ("review.confidence", 0.0..=1.0),
    ("review.hit", 0.01..=1.0),
    ("review.needs_human", 0.0..=1.0),
    ("review.alerts_per_hour", 0.0..=10_000.0),
    ("review.escalation_batch_per_hour", 0.0..=10_000.0),
    ("review.budget_risk_floor", 0.0..=3.0),
    ("review.autonomy_after", 1.0..=10_000.0),
    ("review.probation_advisory", 0.0..=1.0),
    ("review.probation_off", 0.0..=1.0),
    ("review.probation_fires", 1.0..=10_000.0),
    ("review.max_antibodies", 0.0..=200.0),
    ("review.llm_concurrency", 1.0..=64.0),
    ("review.llm_per_minute", 1.0..=10_000.0),
    ("review.goal_conflict_minutes", 0.0..=43_200.0),
    ("review.goal_conflict_landings", 0.0..=1000.0),
    ("review.audit_rate", 0.0..=0.2),
    ("review.audits_per_hour", 0.0..=1000.0),
    ("review.canary_rate", 0.0..=0.2),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewPolicy {
    /// When off, only protected paths reach a person.
    pub enabled: bool,
    /// Paths that change only with a person's approval.
    pub protected_paths: PathPatterns,
    /// Whether a file that `CODEOWNERS` names needs one of its owners.
    pub codeowners: bool,
    /// Dangers for which a second opinion is enough.
    pub danger_allow: Vec<Allowance>,
    /// For how long, and among how many on its file, a landing is shielded from being undone for another intent.
    pub goal_conflict_minutes: u32,
    pub goal_conflict_landings: u32,

    /// Whether any proof confirms a change, and whether these two do.
    pub deterministic: bool,
    pub comment_proof: bool,
    pub reproduce: bool,

    /// Names from the server's settings.
    pub reflex_model: String,
    pub second_opinion_models: Vec<String>,
    /// These judge a contest together, in place of the first second opinion.
    pub jury_models: Vec<String>,
    /// How sure, as `|2p - 1|`, a model must be to act alone.
    pub confidence: f64,
    /// The probability from which a detector has fired.
    pub hit: f64,
    /// The probability that a change needs a person, from which no model lands it.
    pub needs_human: f64,
    /// Whether a model must quote a changed line for each line of an intent's acceptance.
    pub quoted_acceptance: bool,
    pub llm_concurrency: u32,
    pub llm_per_minute: u32,

    /// Whether the reflex may land a change alone, in regions with so many confirmed landings.
    pub autonomy: bool,
    pub autonomy_after: u32,
    /// Whether a rejection that no rule has caught becomes a question for later changes, and how many are asked.
    pub antibodies: bool,
    pub max_antibodies: u32,
    /// The shares of overruled hits at which a detector stops deciding and stops being asked, once it has so many.
    pub probation_advisory: f64,
    pub probation_off: f64,
    pub probation_fires: u32,

    /// Past so many escalations in an hour, one whose risk is below the floor goes back to its agent.
    pub alerts_per_hour: u32,
    pub budget_risk_floor: u8,
    /// Past so many more, those with one reason are shown together.
    pub escalation_batch_per_hour: u32,
    /// The share of landings without a person that one is shown afterwards.
    pub audit_rate: f64,
    pub audits_per_hour: u32,
    /// The share of escalations that come with a made-up bad change.
    pub canary_rate: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpendPolicy {
    /// What the colony's model calls may cost in all.
    pub cap_usd: f64,
    /// The part of that which only review may spend.
    pub review_reserve_usd: f64,
}

/// A kind of change that no model may let through, unless a person has allowed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Danger {
    Secrets,
    Authentication,
    Guards,
    Instructions,
    Workflows,
    InstallScripts,
    Tests,
}

/// Written as `danger`, or as `danger:pattern` for some paths alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Allowance {
    text: String,
    danger: Danger,
    under: PathPatterns,
}

impl ReviewPolicy {
    pub fn allows(&self, danger: Danger, path: &[u8]) -> bool {
        self.danger_allow.iter().any(|allowance| allowance.danger == danger && allowance.under.matches(path))
    }

    pub fn models(&self) -> impl Iterator<Item = &String> {
        [&self.reflex_model].into_iter().filter(|name| !name.is_empty()).chain(&self.second_opinion_models)
    }

    pub fn has_models(&self) -> bool {
        self.models().next().is_some()
    }

    /// Sets the keys in which the presets differ.
    pub(crate) fn follow(&mut self, preset: Preset) {
        let is_strict = matches!(preset, Preset::Preproduction | Preset::Production);
        (self.confidence, self.needs_human, self.autonomy_after) =
            if is_strict { (0.9, 0.2, 20) } else { (0.8, 0.5, 3) };
        (self.autonomy, self.audit_rate) =
            if preset == Preset::Production { (false, 0.1) } else { (true, 0.03) };
        (self.enabled, self.codeowners) = (true, preset != Preset::Local);
    }
}

impl Danger {
    pub fn name(self) -> &'static str {
        match self {
            Self::Secrets => "secrets",
            Self::Authentication => "authentication",
            Self::Guards => "guards",
            Self::Instructions => "instructions",
            Self::Workflows => "workflows",
            Self::InstallScripts => "install_scripts",
            Self::Tests => "tests",
        }
    }
}

impl TryFrom<String> for Allowance {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let (danger, pattern) = text.split_once(':').unwrap_or((&text, "**"));
        let danger = toml::Value::from(danger.trim())
            .try_into()
            .map_err(|cause: toml::de::Error| Error(cause.message().into()))?;
        Ok(Self { danger, under: vec![pattern.to_owned()].try_into()?, text })
    }
}

impl From<Allowance> for String {
    fn from(allowance: Allowance) -> Self {
        allowance.text
    }
}

impl Default for ReviewPolicy {
    fn default() -> Self {
        Self {
            enabled: true,
            protected_paths: PathPatterns::default(),
            codeowners: true,
            danger_allow: Vec::new(),
            goal_conflict_minutes: 60,
            goal_conflict_landings: 200,
            deterministic: true,
            comment_proof: true,
            reproduce: true,
            reflex_model: String::new(),
            second_opinion_models: Vec::new(),
            jury_models: Vec::new(),
            confidence: 0.8,
            hit: 0.5,
            needs_human: 0.5,
            quoted_acceptance: true,
            llm_concurrency: 8,
            llm_per_minute: 120,
            autonomy: true,
            autonomy_after: 3,
            antibodies: true,
            max_antibodies: 60,
            probation_advisory: 0.1,
            probation_off: 0.25,
            probation_fires: 5,
            alerts_per_hour: 30,
            budget_risk_floor: 2,
            escalation_batch_per_hour: 60,
            audit_rate: 0.03,
            audits_per_hour: 10,
            canary_rate: 0.0,
        }
    }
}

impl Default for SpendPolicy {
    fn default() -> Self {
        Self { cap_usd: 5.0, review_reserve_usd: 0.0 }
    }
}
