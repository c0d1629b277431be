use std::collections::BTreeMap;

use githost::{Mode, ObjectId, RepoPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Why a commit is on trunk, written by the trunk writer from the colony's own record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub version: u32,
    pub proposal_id: String,
    /// The trunk commit that the change was made from.
    pub base: ObjectId,
    /// The commit that was proposed.
    pub head: ObjectId,
    pub landed_at: Timestamp,
    pub intent: Intent,
    pub agent: Agent,
    pub reads: Vec<Read>,
    pub writes: Vec<Write>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merges: Vec<Merge>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revalidated: Vec<Revalidation>,
    /// The architecture rule that asked for the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
    /// The recipe that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
    /// The upstream commit that it merges, which is its second parent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream: Option<ObjectId>,
    /// The contest that it won.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contest: Option<Contest>,
    /// The landing that it undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<String>,
    /// What was run on it before it landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestRun>,
    /// The checks that the change passed.
    pub checks: Vec<String>,
    pub decisions: Vec<Decision>,
    /// The layer of review that let it land.
    pub confirmed_by: String,
    /// That layer's rule, with the values that met it.
    pub confirmation: String,
    /// Whoever approved it, or the architecture rule that it is proven to follow.
    pub answerable: Option<String>,
    pub not_verified: String,
    /// A fact about the code that the agent wishes it had known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lesson: Option<String>,
}

impl Note {
    pub const VERSION: u32 = 1;

    /// One line of JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(1024);
        serde_json::to_writer(&mut bytes, self).expect("a note always encodes");
        bytes.push(b'\n');
        bytes
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub id: String,
    pub title: String,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub name: String,
    pub model: Option<String>,
    pub model_known: ModelKnown,
    /// What making the change took. It is known in the same way as the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contest {
    /// How it beat the last of the others.
    pub decided_by: String,
    pub alternatives: Vec<Alternative>,
    pub decisions: Vec<Decision>,
}

/// A change that lost a contest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Alternative {
    pub proposal_id: String,
    pub agent: String,
    pub model: Option<String>,
    pub head: ObjectId,
    pub paths: Vec<RepoPath>,
    /// How another entry beat it.
    pub beaten: String,
    /// Unless it is long, or would have needed a person.
    pub diff: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModelKnown {
    /// The host called it.
    Observed,
    /// The agent named it.
    Declared,
    Unknown,
}

/// Something that a change relied on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Read {
    pub path: RepoPath,
    /// A file's blob, a listed folder's tree, or nothing for a path found missing.
    pub blob: Option<ObjectId>,
    pub known: Known,
}

/// How the host came to know of a read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Known {
    /// The host served it.
    Observed,
    /// The agent said so.
    Declared,
    /// A file that the change writes imports it.
    Inferred,
    /// A hook in the agent's program saw it read.
    Hooked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    pub kind: String,
    /// `passed`, or `not_checked`.
    pub result: String,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<RepoPath>,
}

/// A read that was found to hold although its file had changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revalidation {
    pub path: RepoPath,
    pub rule: RevalidationRule,
    /// What trunk had there.
    pub blob: ObjectId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevalidationRule {
    /// Only comments had changed.
    Comments,
    /// Only top-level declarations and imports had been added.
    Additions,
    /// Each name that is imported from it was still there, with the same signature.
    Signatures,
    /// The tests that the change reaches passed on the merged tree.
    Tests,
    /// Only a recipe had changed it, and that was applied to this change too.
    Recipe,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub id: String,
    pub text: String,
    pub approved_by: String,
}

/// A file in which the landed commit differs from its parent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub path: RepoPath,
    pub before: Option<ObjectId>,
    pub after: Option<ObjectId>,
    /// What the file has become, unless it is and was a plain one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
}

/// A file that did not land as proposed, because trunk had changed it too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub path: RepoPath,
    pub rule: MergeRule,
    /// The file's path at the base, if either side renamed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<RepoPath>,
    /// The version that the change was made from, and the one that it proposed.
    pub base: Option<ObjectId>,
    pub proposed: Option<ObjectId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeRule {
    /// Trunk had already made this very file, deletion or pointer.
    AlreadyOnTrunk,
    /// At most one side changed the content; the other changed the path or the mode.
    OneSided,
    /// The sides edited different lines.
    Text,
    /// Both inserted lines at one place. Trunk's come first.
    Insertions,
    /// `.gitattributes` says `merge=union`.
    Union,
    /// Both added to one import list.
    Imports,
    /// Both added to one object, table or set in a data file.
    Table,
    /// A recipe that had landed since the base was applied to the change.
    Recipe,
    /// The edits overlapped, and a model kept both.
    Resolved,
}

/// One step of review.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// `resolver`, `judge`, `reflex`, `second_opinion` or `person`.
    pub layer: String,
    pub outcome: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    pub why: String,
    /// For a model, the probability of yes to each question.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub probabilities: BTreeMap<String, f64>,
    /// How those were got: `logprobs` or `stated`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probabilities_from: Option<String>,
}
