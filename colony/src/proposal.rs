use std::sync::Arc;

use config::Policy;
use githost::tree::Change;
use githost::{Commit, Entry, ObjectId, RefName, RepoPath};
use jiff::Timestamp;
use notes::{ModelKnown, Read, Usage};
use serde::{Deserialize, Serialize};

use crate::{AgentName, Approval, Escalation, IntentId, Join, ProposalId, Recipe, TrunkPoint};

/// A change that an agent wants on trunk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    pub id: ProposalId,
    pub at: Timestamp,
    pub agent: AgentName,
    /// The ref that holds the head until there is a final verdict.
    pub workspace: RefName,
    pub intent: Purpose,
    pub model: Option<String>,
    /// Whether the host has called that model for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_observed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Box<Usage>>,
    /// Whether its agent keeps its lease if it is returned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_lease: bool,
    /// What a model has made of its conflicts, and which one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resolutions: Vec<Resolution>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolver: Option<String>,
    /// The contest that it has won.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contest: Option<Arc<notes::Contest>>,
    pub not_verified: String,
    /// A fact about the code that would have shortened the agent's work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lesson: Option<String>,
    /// A digest of the `propose` call that made it, by which a repeat is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<u64>,
    /// Whether what the code checks object to is for a person to judge, and does not send it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_appeal: bool,
    /// What made the patch, and makes it again of whatever trunk has when it lands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Arc<Recipe>>,
    /// A recipe that its agent says makes it, or most of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduces: Option<String>,
    /// The landing that it undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<ProposalId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joins: Option<Join>,
    pub patch: Patch,
}

/// A file in which a proposal's edit and trunk's have both been kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub path: RepoPath,
    /// The version on trunk that it was made for.
    pub trunk: ObjectId,
    pub merged: ObjectId,
}

impl Proposal {
    /// Whether it is upstream's commits alone. People have let those in there, so nothing here stops them.
    pub fn is_upstreams(&self) -> bool {
        self.joins.is_some() && self.agent == AgentName::upstream()
    }

    pub fn model_known(&self) -> ModelKnown {
        match self.model {
            Some(_) if self.is_observed => ModelKnown::Observed,
            Some(_) => ModelKnown::Declared,
            None => ModelKnown::Unknown,
        }
    }

    /// Its writes as a reviewer is to see them: a resolved file against the trunk that it was resolved for.
    pub fn shown_writes(&self) -> Vec<Change> {
        let shown = |write: &Change| {
            let resolution = self.resolutions.iter().find(|it| it.path == write.path);
            resolution.map_or_else(
                || write.clone(),
                |Resolution { trunk, merged, .. }| Change {
                    path: write.path.clone(),
                    before: write.before.map(|entry| Entry { id: *trunk, ..entry }),
                    after: write.after.map(|entry| Entry { id: *merged, ..entry }),
                },
            )
        };
        self.patch.writes.iter().map(shown).collect()
    }

    /// The region of its first path.
    pub fn region(&self, policy: &Policy) -> RepoPath {
        let depth = policy.lanes.region_depth.into();
        self.patch.writes.first().map(|write| write.path.leading_folders(depth)).unwrap_or_default()
    }
}

/// A proposal before the colony has numbered it.
#[derive(Debug, Clone)]
pub struct Submission {
    pub agent: AgentName,
    pub workspace: RefName,
    /// The declared intent that it serves.
    pub intent: Option<IntentId>,
    /// The change in its author's words, from which an intent is made if it serves none.
    pub title: String,
    pub why: String,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    pub keeps_lease: bool,
    pub not_verified: String,
    pub lesson: Option<String>,
    pub call: Option<u64>,
    pub is_appeal: bool,
    pub recipe: Option<Arc<Recipe>>,
    pub reproduces: Option<String>,
    pub reverts: Option<ProposalId>,
    pub joins: Option<Join>,
    pub patch: Patch,
}

/// The intent that a proposal serves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Purpose {
    pub id: IntentId,
    pub title: String,
    pub why: String,
    pub priority: u8,
}

/// What a head changes, and what it relies on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Patch {
    pub head: Dated,
    /// The head's newest ancestor on trunk.
    pub base: TrunkPoint,
    /// That commit's tree, merged with whatever else in the head's history has landed.
    pub base_tree: ObjectId,
    /// The commits that have not landed, each after its parents.
    pub commits: Vec<Dated>,
    /// From `base_tree` to the head's tree.
    pub writes: Vec<Change>,
    pub reads: Vec<Read>,
    pub edits: Vec<EditId>,
}

impl Submission {
    /// One that says nothing about itself.
    pub fn plain(workspace: RefName, agent: AgentName, patch: Patch) -> Self {
        let (intent, title, why, model, usage, keeps_lease, not_verified) = Default::default();
        let (lesson, call, is_appeal, recipe, reproduces, reverts, joins) = Default::default();
        Self {
            agent,
            workspace,
            intent,
            title,
            why,
            model,
            usage,
            keeps_lease,
            not_verified,
            lesson,
            call,
            is_appeal,
            recipe,
            reproduces,
            reverts,
            joins,
            patch,
        }
    }
}

impl Patch {
    pub fn write_of(&self, path: &RepoPath) -> Option<&Change> {
        self.writes.binary_search_by(|write| write.path.cmp(path)).ok().map(|at| &self.writes[at])
    }
}

/// A commit and its time. Indexes ordered by these keep what is recent together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dated(pub u64, pub ObjectId);

impl From<&Commit> for Dated {
    fn from(commit: &Commit) -> Self {
        Self(commit.time(), commit.id)
    }
}

/// Names one commit's edit of one file in a way that survives a rebase: its author date, and a
/// digest of the agent with the path or with the changed lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct EditId(pub u64, pub u64);

/// Where an undecided proposal stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    InReview,
    /// In a contest that has yet to be decided.
    Entered,
    Waiting(Arc<Escalation>),
    /// In a lane, on its way to the trunk writer.
    Approved(Approval),
}
