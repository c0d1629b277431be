use std::collections::BTreeMap;

use colony::{Problem, Right};
use config::{Policy, PolicyChange, Preset};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Status};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PolicyView {
    pub preset: Preset,
    /// What lands without a person.
    pub sentence: String,
    /// Every policy key and its value.
    pub keys: BTreeMap<String, serde_json::Value>,
}

impl From<&Policy> for PolicyView {
    fn from(policy: &Policy) -> Self {
        let keys = policy.keys().into_iter().map(|(key, value)| (key, serde_json::json!(value)));
        Self { preset: policy.preset, sentence: policy.sentence().to_owned(), keys: keys.collect() }
    }
}

impl Access {
    pub async fn policy(&self) -> Result<PolicyView, Problem> {
        self.in_cycle(Right::Read, |cycle, _| Ok(PolicyView::from(&*cycle.colony().policy))).await
    }

    /// The new policy also holds for changes that are approved and have yet to land.
    pub async fn change_policy(&self, change: PolicyChange) -> Result<PolicyView, Problem> {
        self.in_cycle(Right::Manage, move |cycle, caller| {
            cycle.record_all(cycle.colony().change_policy(caller, &change)?)?;
            Ok(PolicyView::from(&*cycle.colony().policy))
        })
        .await
    }

    pub async fn set_paused(&self, is_paused: bool) -> Result<Status, Problem> {
        self.in_cycle(Right::Manage, move |cycle, caller| {
            Ok(cycle.record_all(cycle.colony().set_paused(caller, is_paused)?)?)
        })
        .await?;
        self.status().await
    }
}
