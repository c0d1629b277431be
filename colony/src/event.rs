use std::sync::Arc;

use config::Policy;
use githost::{ObjectId, RefName, RepoPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Approval, Dated, EditId, Escalation, Outcome, Patch, Proposal, ProposalId};

/// An event and when it happened: one line of the journal and of the permanent log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    Founded {
        trunk: RefName,
        policy: Arc<Policy>,
    },
    /// Trunk got its first commits, as they were.
    Seeded {
        tip: ObjectId,
        /// Ancestors at growing distances, newest first.
        older: Vec<ObjectId>,
        by: AgentName,
    },
    PolicyChanged {
        policy: Arc<Policy>,
        by: AgentName,
    },
    Paused {
        by: AgentName,
    },
    Resumed {
        by: AgentName,
    },
    Proposed(Arc<Proposal>),
    /// Part of a proposal's history has landed, so its patch was worked out again.
    Rebased {
        proposal: ProposalId,
        patch: Patch,
    },
    Escalated {
        proposal: ProposalId,
        escalation: Escalation,
    },
    Approved {
        proposal: ProposalId,
        approval: Approval,
    },
    /// A final verdict. Holds all that the indexes need, so they can be rebuilt from these alone.
    Decided {
        outcome: Arc<Outcome>,
        head: Dated,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        landing: Option<Landing>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub commit: Dated,
    /// 1 for the colony's first landing.
    pub position: u64,
    /// The files that changed on trunk.
    pub paths: Vec<RepoPath>,
    pub edits: Vec<EditId>,
}
