//! What lets a change land.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Escalation;
use crate::{AgentName, RuleId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Approval {
    /// The policy asks for nobody.
    Policy,
    Proof(Proof),
    Model(Arc<Confirmation>),
    Person {
        name: AgentName,
        why: String,
        /// All that people were told when they approved this patch. The approval covers nothing else.
        accepted: Arc<Escalation>,
        /// Whether it lands whatever the gate's tests say.
        passes_gate: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Proof {
    /// It does only what this rule asks.
    Rule(RuleId),
    /// It changes only comments and white space.
    Comments,
    /// The recipe that it names makes just this change.
    Reproduction,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    pub layer: Layer,
    /// The rule, with the values that met it.
    pub rule: String,
    /// A digest of the policy that it was given under.
    pub terms: u64,
    pub decisions: Vec<notes::Decision>,
}

/// What has confirmed a landing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Policy,
    Proof,
    Reproduction,
    /// The reflex alone.
    Autonomy,
    /// A second opinion.
    Model,
    Person,
}

impl Approval {
    pub fn layer(&self) -> Layer {
        match self {
            Self::Policy => Layer::Policy,
            Self::Proof(Proof::Reproduction) => Layer::Reproduction,
            Self::Proof(_) => Layer::Proof,
            Self::Model(confirmation) => confirmation.layer,
            Self::Person { .. } => Layer::Person,
        }
    }
}

impl Layer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Policy => "policy",
            Self::Proof => "proof",
            Self::Reproduction => "reproduction",
            Self::Autonomy => "autonomy",
            Self::Model => "model",
            Self::Person => "person",
        }
    }
}
