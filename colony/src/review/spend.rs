//! What a colony's model calls have cost, and whether it can afford another.

use std::collections::BTreeMap;

use models::{Bill, Money};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Colony, IntentId};

/// What a call is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Expense {
    Reflex,
    SecondOpinion,
    Vaccination,
    /// The built-in agent's work.
    Agent,
    Judge,
    Resolver,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// How many calls the colony had made before.
    pub serial: u64,
    pub expense: Expense,
    pub model: String,
    pub intent: Option<IntentId>,
    /// The built-in agent whose call it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    pub bill: Bill,
}

pub type Bills = BTreeMap<Expense, Bill>;

impl Colony {
    pub fn spent(&self) -> Bill {
        self.oversight.bills.values().copied().sum()
    }

    /// Whether `wanted` more would stay within the cap.
    pub fn can_spend(&self, expense: Expense, wanted: Money) -> bool {
        let policy = &self.policy.spend;
        let kept = if matches!(expense, Expense::Vaccination | Expense::Agent) {
            policy.review_reserve_usd
        } else {
            0.0
        };
        wanted.0 == 0 || self.spent().usd.0 + wanted.0 <= Money::from(policy.cap_usd - kept).0
    }
}
