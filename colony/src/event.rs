use std::sync::Arc;

use config::Policy;
use githost::{ObjectId, RefName, RepoPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    AgentName, Approval, Dated, EditId, Escalation, Finished, Growth, Intent, IntentId, Lease, Module,
    Outcome, Parting, Patch, Proposal, ProposalId, Report, Resolution, ReviewEvent, Rule, RuleId, Seen,
    TestEvent, TrunkPoint,
};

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
    Tested(TestEvent),
    Reviewed(ReviewEvent),
    Synced(crate::UpstreamEvent),
    Installed(Arc<Module>),
    Uninstalled {
        name: String,
        by: AgentName,
    },
    RuleAdded(Arc<Rule>),
    RuleRetracted {
        rule: RuleId,
        by: AgentName,
    },
    Declared(Vec<Arc<Intent>>),
    Amended {
        intent: Arc<Intent>,
        by: AgentName,
    },
    Reported {
        intent: IntentId,
        report: Arc<Report>,
    },
    Dismissed {
        intent: IntentId,
        by: AgentName,
    },
    Finished(Arc<Finished>),

    Joined {
        agent: AgentName,
        model: Option<String>,
    },
    /// Agents that have done nothing for days. Each starts afresh if it comes back.
    Forgot(Vec<AgentName>),
    Took {
        agent: AgentName,
        lease: Lease,
        base: TrunkPoint,
    },
    Released {
        agent: AgentName,
        parting: Parting,
    },
    Pinned {
        agent: AgentName,
        base: TrunkPoint,
        #[serde(default)]
        is_checkout: bool,
    },
    Read {
        agent: AgentName,
        seen: Vec<(RepoPath, Seen)>,
    },

    Proposed(Arc<Proposal>),
    /// Part of a proposal's history has landed, so its patch was worked out again.
    Rebased {
        proposal: ProposalId,
        patch: Patch,
    },
    /// A model has merged the hunks in which a proposal conflicts, so it is reviewed afresh.
    Resolved {
        proposal: ProposalId,
        model: String,
        resolutions: Vec<Resolution>,
    },
    /// It waits for its contest to be decided.
    Entered(ProposalId),
    Won {
        proposal: ProposalId,
        contest: IntentId,
        record: Arc<notes::Contest>,
    },
    LessonJudged {
        lesson: ProposalId,
        is_approved: bool,
        by: AgentName,
    },
    Escalated {
        proposal: ProposalId,
        escalation: Arc<Escalation>,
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
    /// What each of them was before.
    pub replaced: Vec<Option<ObjectId>>,
    pub edits: Vec<EditId>,
    /// The large source files among them that grew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grown: Vec<Growth>,
    /// The landing that it undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<ProposalId>,
    /// The upstream commit that it merges, and the newest trunk commit which that has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joins: Option<(Dated, TrunkPoint)>,
}
