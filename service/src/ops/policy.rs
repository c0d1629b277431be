use std::collections::BTreeMap;

use colony::{Event, Problem, Right};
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
        Self { preset: policy.preset, sentence: policy.sentence(), keys: keys.collect() }
    }
}

impl Access {
    pub async fn policy(&self) -> Result<PolicyView, Problem> {
        self.in_cycle(Right::Read, |cycle, _| Ok(PolicyView::from(&*cycle.colony().policy))).await
    }

    /// The new policy also holds for changes that are approved and have yet to land.
    pub async fn change_policy(&self, change: PolicyChange) -> Result<PolicyView, Problem> {
        self.caller.require(Right::Manage)?;
        let quotas = self.running().await?.quotas.clone();
        self.in_cycle(Right::Manage, move |cycle, caller| {
            let (event, known) = (cycle.colony().change_policy(caller, &change)?, &cycle.colony().policy);
            let is_unknown =
                |name: &&String| cycle.models().get(name).is_none() && known.models().all(|old| old != *name);
            if let Some(Event::PolicyChanged { policy, .. }) = &event
                && let Some(name) = policy.models().find(is_unknown)
            {
                let (whose, next) = if quotas.is_some() {
                    ("its account", "add that at /account")
                } else {
                    ("the server", "have its operator add that under [models] in its settings")
                };
                let message = format!(
                    "{whose} has no model called {name:?}; it has {:?}",
                    Vec::from_iter(cycle.models().names())
                );
                return Err(Problem::validation(message).then(next));
            }
            if let (Some(Event::PolicyChanged { policy, .. }), Some(quotas)) = (&event, &quotas)
                && policy.agents.builtin > quotas.builtin_agents
            {
                return Err(Problem::conflict(format!(
                    "an account's colony has at most {} built-in agents",
                    quotas.builtin_agents
                )));
            }
            cycle.record_all(event)?;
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
