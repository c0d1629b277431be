//! What review has against a change.

use std::fmt;

use config::Danger;
use githost::RepoPath;
use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Concern {
    pub kind: ConcernKind,
    /// A clause. A person's approval covers only these very words, so it has nothing that shifts, such as a line number.
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<RepoPath>,
}

/// The gravest first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConcernKind {
    Protected,
    Danger(Danger),
    /// `CODEOWNERS` gives the path to these.
    Owned(Vec<String>),
    /// It undoes what has just landed for another intent.
    GoalConflict,
    /// Its agent holds that a check is wrong, or that check gave no answer.
    Objection,
    /// It fails the gate, and is of a kind that a person may let through.
    Gate,
    /// A check could not be carried out, which never counts as passing it.
    Unchecked,
    /// A model asks for a person.
    NeedsHuman,
    /// No model was sure enough.
    Doubt,
    /// No model could be asked. That is tried again.
    Outage,
    /// Nothing has given it a second confirmation.
    Unconfirmed,
    /// Not enough for a person, and too much for a proof or the reflex alone.
    Signal,
}

/// Why a change waits for a person. Sorted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Escalation(Vec<Concern>);

impl Concern {
    pub fn new(kind: ConcernKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), path: None }
    }

    pub fn at(self, path: &RepoPath) -> Self {
        Self { path: Some(path.clone()), ..self }
    }

    pub fn needs_person(&self) -> bool {
        self.kind != ConcernKind::Signal
    }
}

impl Escalation {
    pub fn concerns(&self) -> &[Concern] {
        &self.0
    }

    pub fn has(&self, kind: &ConcernKind) -> bool {
        self.0.iter().any(|concern| concern.kind == *kind)
    }

    pub fn covers(&self, concern: &Concern) -> bool {
        self.0.binary_search(concern).is_ok()
    }

    /// Whether a model could yet confirm the change.
    pub fn wants_model(&self) -> bool {
        self.0.first().is_some_and(|gravest| gravest.kind >= ConcernKind::Outage)
    }

    /// Whether a rule, and not only a model's doubt or the want of one, has stopped the change.
    pub fn is_by_rule(&self) -> bool {
        self.0.first().is_some_and(|gravest| gravest.kind < ConcernKind::NeedsHuman)
    }

    /// From 0 to 3. `None` if it must reach a person however many others have.
    pub fn risk(&self) -> Option<u8> {
        let risk = |concern: &Concern| match concern.kind {
            ConcernKind::Danger(Danger::Tests) | ConcernKind::NeedsHuman => Some(2),
            ConcernKind::Danger(_) => Some(3),
            ConcernKind::Doubt => Some(1),
            ConcernKind::Signal => Some(0),
            _ => None,
        };
        self.0.iter().try_fold(0, |most, concern| Some(most.max(risk(concern)?)))
    }

    /// The gravest concern, in one word.
    pub fn cause(&self) -> &'static str {
        match self.0.first().map(|gravest| &gravest.kind) {
            Some(ConcernKind::Protected) => "protected",
            Some(ConcernKind::Danger(danger)) => danger.name(),
            Some(ConcernKind::Owned(_)) => "codeowners",
            Some(ConcernKind::GoalConflict) => "goal_conflict",
            Some(ConcernKind::Objection) => "objection",
            Some(ConcernKind::Gate) => "gate",
            Some(ConcernKind::Unchecked) => "unchecked",
            Some(ConcernKind::NeedsHuman) => "needs_human",
            Some(ConcernKind::Doubt) => "doubt",
            Some(ConcernKind::Outage) => "outage",
            Some(ConcernKind::Unconfirmed | ConcernKind::Signal) | None => "unconfirmed",
        }
    }
}

impl FromIterator<Concern> for Escalation {
    fn from_iter<I: IntoIterator<Item = Concern>>(concerns: I) -> Self {
        let mut concerns = Vec::from_iter(concerns);
        concerns.sort();
        concerns.dedup();
        Self(concerns)
    }
}

impl From<Concern> for Escalation {
    fn from(concern: Concern) -> Self {
        Self(vec![concern])
    }
}

impl fmt::Display for Escalation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clause = |alike: &[Concern]| match text::listed(alike.iter().filter_map(|it| it.path.as_ref())) {
            none if none.is_empty() => alike[0].text.clone(),
            paths => format!("{}: {paths}", alike[0].text),
        };
        let clauses: Vec<_> = self.0.chunk_by(|left, right| left.text == right.text).map(clause).collect();
        out.write_str(&clauses.join("; "))
    }
}
