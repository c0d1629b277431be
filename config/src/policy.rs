//! A colony's policy: a preset, and the keys that its owner has set.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::review::CLAMPED;
use crate::sections::RANGES;
use crate::{
    AccessPolicy, AgentPolicy, CodePolicy, Error, FieldPolicy, IntentPolicy, LanePolicy, MergePolicy,
    ModulePolicy, Preset, ReviewPolicy, SpendPolicy, TestPolicy, limits,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub preset: Preset,
    pub access: AccessPolicy,
    pub review: ReviewPolicy,
    pub spend: SpendPolicy,
    pub merge: MergePolicy,
    pub code: CodePolicy,
    pub lanes: LanePolicy,
    pub agents: AgentPolicy,
    pub intents: IntentPolicy,
    pub field: FieldPolicy,
    pub tests: TestPolicy,
    pub modules: ModulePolicy,
}

/// What one `ft policy` command asks for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicyChange {
    pub preset: Option<Preset>,
    /// Dotted keys, each with a TOML value or a bare string.
    pub set: BTreeMap<String, String>,
    pub protect: Vec<String>,
    pub unprotect: Vec<String>,
}

impl Policy {
    /// This policy with `change` made. A change with any fault changes nothing.
    pub fn changed(&self, change: &PolicyChange) -> Result<Self, Error> {
        let mut policy = Self { preset: change.preset.unwrap_or(self.preset), ..self.clone() };
        change.preset.inspect(|preset| policy.review.follow(*preset));
        for (key, value) in &change.set {
            policy = policy.with(key, value)?;
        }
        let mut protected = policy.review.protected_paths.patterns().to_vec();
        if let Some(unknown) = change.unprotect.iter().find(|pattern| !protected.contains(pattern)) {
            return Err(Error(format!("{unknown:?} is not one of the protected patterns, {protected:?}")));
        }
        protected.retain(|pattern| !change.unprotect.contains(pattern));
        for pattern in &change.protect {
            if !protected.contains(pattern) {
                protected.push(pattern.clone());
            }
        }
        if protected.len() > limits::PROTECTED_PATTERNS {
            let limit = limits::PROTECTED_PATTERNS;
            return Err(Error(format!("a colony protects at most {limit} patterns; use wider globs")));
        }
        policy.review.protected_paths = protected.try_into()?;
        if policy.spend.review_reserve_usd > policy.spend.cap_usd {
            return Err(Error(
                "spend.review_reserve_usd is a part of spend.cap_usd, and cannot be more".into(),
            ));
        }
        if policy.agents.builtin > 0 && policy.agents.model.is_empty() {
            return Err(Error("agents.builtin needs agents.model".into()));
        }
        policy.tests.check().map(|()| policy)
    }

    /// Every key with its value, as `--set` spells them.
    pub fn keys(&self) -> BTreeMap<String, Value> {
        let mut keys = BTreeMap::new();
        for (section, values) in self.table() {
            if let Value::Table(values) = values {
                keys.extend(values.into_iter().map(|(key, value)| (format!("{section}.{key}"), value)));
            }
        }
        keys
    }

    /// Every model that it names.
    pub fn models(&self) -> impl Iterator<Item = &String> {
        let single = [&self.merge.resolver_model, &self.agents.model, &self.agents.stronger_model];
        self.review
            .models()
            .chain(&self.review.jury_models)
            .chain(single.into_iter().filter(|name| !name.is_empty()))
    }

    /// Whether a change can land with nobody's approval.
    pub fn lands_unattended(&self) -> bool {
        !self.review.enabled || self.preset == Preset::Local
    }

    pub fn allows_self_approval(&self) -> bool {
        self.preset != Preset::Production
    }

    /// The review keys that are not as the preset has them, other than those that name paths and models.
    pub fn differences(&self) -> BTreeMap<String, Value> {
        let mut usual = Self::default();
        usual.review.follow(self.preset);
        let (usual, mut keys) = (usual.keys(), self.keys());
        keys.retain(|key, value| {
            key.starts_with("review.")
                && !value.is_array()
                && !value.is_str()
                && usual.get(key) != Some(value)
        });
        keys
    }

    /// One sentence on what lands without a person.
    pub fn sentence(&self) -> String {
        let review = &self.review;
        if !review.enabled {
            return "A change lands without a person when it passes the deterministic checks and touches no protected path.".into();
        } else if self.lands_unattended() {
            return "A change lands without a person when it passes the deterministic checks, and raises no danger signal, protected path or goal conflict.".into();
        }
        let confirmations = [
            (review.deterministic, "a proof".to_owned()),
            (!review.second_opinion_models.is_empty(), "a second model".into()),
            (
                review.autonomy && !review.reflex_model.is_empty(),
                format!("the reflex, in a region with {} confirmed landings,", review.autonomy_after),
            ),
        ];
        let confirmations: Vec<_> =
            confirmations.into_iter().filter_map(|(is_on, words)| is_on.then_some(words)).collect();
        let other = if self.allows_self_approval() { "" } else { " other than its author" };
        let unless = format!(", unless it is free of danger and {} confirms it", confirmations.join(" or "));
        format!("A change waits for a person{other}{}.", if confirmations.is_empty() { "" } else { &unless })
    }

    fn with(&self, key: &str, text: &str) -> Result<Self, Error> {
        let mut table = self.table();
        let slot = key.split_once('.').and_then(|(section, name)| table.get_mut(section)?.get_mut(name));
        let Some(slot) = slot else {
            let known = self.keys().into_keys().collect::<Vec<_>>().join(", ");
            return Err(Error(format!("{key:?} is not a policy key; the keys are {known}")));
        };
        let is_fraction = slot.is_float();
        // The command `true` is text, and one path is a list of one.
        *slot = match (&*slot, text.parse()) {
            (Value::String(_), Ok(Value::String(quoted))) => Value::String(quoted),
            (Value::Array(_), Err(_)) if !text.starts_with('[') => {
                Value::Array(Vec::from_iter((!text.is_empty()).then(|| text.into())))
            }
            (Value::String(_), _) | (_, Err(_)) => Value::String(text.to_owned()),
            (_, Ok(value)) => value,
        };
        let number = slot.as_float().or(slot.as_integer().map(|number| number as f64));
        if let Some((number, (_, range))) =
            number.zip(RANGES.iter().chain(&CLAMPED).find(|(known, _)| *known == key))
            && !range.contains(&number)
        {
            if number.is_nan() || CLAMPED.iter().all(|(known, _)| *known != key) {
                return Err(Error(format!("{key} runs from {} to {}", range.start(), range.end())));
            }
            let nearest = number.clamp(*range.start(), *range.end());
            *slot = if is_fraction { nearest.into() } else { (nearest as i64).into() };
        }
        table.try_into().map_err(|cause: toml::de::Error| Error(format!("{key}: {}", cause.message())))
    }

    fn table(&self) -> Table {
        Table::try_from(self).expect("a policy holds only TOML's types")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(key: &str, value: &str) -> Result<Policy, Error> {
        let set = [(key.to_owned(), value.to_owned())].into();
        Policy::default().changed(&PolicyChange { set, ..PolicyChange::default() })
    }

    #[test]
    fn by_default_nothing_lands_without_a_person() {
        assert!(!Policy::default().lands_unattended());
        assert!(set("review.enabled", "false").unwrap().lands_unattended());
    }

    #[test]
    fn a_mistyped_key_or_value_says_what_is_accepted() {
        assert!(set("review.enabld", "false").unwrap_err().to_string().contains("review.enabled"));
        assert!(set("review.enabled", "no").unwrap_err().to_string().contains("expected a boolean"));
    }

    #[test]
    fn every_number_has_a_range() {
        for (key, _) in
            Policy::default().keys().iter().filter(|(_, value)| value.is_float() || value.is_integer())
        {
            for bad in ["-1", "nan", "1e300"] {
                match set(key, bad) {
                    Ok(clamped) => {
                        assert!(key.starts_with("review.") && clamped.keys()[key].to_string() != bad)
                    }
                    Err(refusal) => assert!(refusal.to_string().contains("runs from"), "{key}"),
                }
            }
        }
        assert_eq!(set("review.audit_rate", "1").unwrap().review.audit_rate, 0.2);
    }

    #[test]
    fn a_new_preset_keeps_the_protected_paths() {
        let protected = set("review.protected_paths", "[\"deploy/**\"]").unwrap();
        let change = PolicyChange { preset: Some(Preset::Local), ..PolicyChange::default() };
        assert!(protected.changed(&change).unwrap().review.protected_paths.matches(b"deploy/a"));
    }
}
