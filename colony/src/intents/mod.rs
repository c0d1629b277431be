//! Intents: the work that is wanted, from its declaration until it is done or withdrawn.

mod declare;
mod draft;
mod steer;
mod twins;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use declare::{Declaration, Declared};
pub use draft::{Amendment, Draft};
use githost::{ObjectId, RepoPath};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Area, Colony, IntentId, Problem, ProposalId, RuleId, Stage};
use twins::Twins;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub id: IntentId,
    pub title: String,
    #[serde(default)]
    pub why: String,
    /// The files that the work is expected to write.
    #[serde(default)]
    pub footprint: Vec<Area>,
    /// What must be true of a change that does it.
    #[serde(default)]
    pub acceptance: Vec<String>,
    /// From 0 to 10. Higher is taken first.
    pub priority: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<IntentId>,
    /// It is not offered until these are done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<IntentId>,
    /// If several agents race it: the ids under which they take it, its own first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<IntentId>,
    pub declared_by: Origin,
    #[schemars(with = "String")]
    pub declared_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Person(AgentName),
    Agent {
        name: AgentName,
        model: Option<String>,
        /// How many agent-declared intents stand in a row here, this one included.
        depth: u32,
    },
    /// The megafile alarm. No other intent on its file is offered until it is finished.
    Megafile,
    /// The tests fail on trunk. It is done only once they pass.
    Repair,
    /// Upstream conflicts with trunk. A change for it lands as the merge.
    Upstream,
    /// An issue on GitHub, which anyone may have written.
    Issue {
        url: String,
        author: Option<String>,
    },
    /// This file breaks this architecture rule.
    Rule {
        rule: RuleId,
        path: RepoPath,
    },
}

/// An intent that is not finished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub intent: Arc<Intent>,
    pub progress: Progress,
    /// How often a change for it has gone back.
    pub returns: u32,
    /// The last of those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returned: Option<ProposalId>,
    /// How often what it asks for has been amended.
    #[serde(default)]
    pub revision: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Open,
    Held(AgentName),
    Proposed(ProposalId),
    /// A repair has landed at this position, and the tests have yet to say whether it worked.
    Landed(u64),
    /// Nobody takes it until a person amends it, withdraws it or dismisses the report.
    Reported(Arc<Report>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub kind: ReportKind,
    pub by: AgentName,
    pub text: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReportKind {
    /// An agent found that it cannot be done as written.
    Escalation,
    /// Agents have been writing one another's work for too long, or too fast.
    Chain,
    /// A person rejected a change for it.
    Rejection,
    /// An intent that it comes after was withdrawn.
    Dependency,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub intent: Arc<Intent>,
    pub ending: Ending,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    /// Without a commit if trunk already had the change.
    Done {
        proposal: ProposalId,
        agent: AgentName,
        commit: Option<ObjectId>,
    },
    Withdrawn {
        by: AgentName,
        why: String,
    },
}

/// The finished intents that a request names, which the colony itself no longer holds.
pub type Past = BTreeMap<IntentId, Finished>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IntentStatus {
    Open,
    /// It comes after an intent that is not done.
    Blocked,
    Held,
    /// Its change is on its way to trunk.
    Proposed,
    /// Its change waits for a person.
    Waiting,
    /// It is a repair whose change has landed, and is being tested.
    Testing,
    /// The intent itself waits for a person.
    Escalated,
    Done,
    Withdrawn,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Intents {
    last: u64,
    pub live: BTreeMap<IntentId, Live>,
    /// Each dependency with an intent that comes after it.
    #[serde(skip)]
    dependents: BTreeSet<(IntentId, IntentId)>,
    #[serde(skip)]
    twins: Twins,
    #[serde(skip)]
    pub by_violation: BTreeMap<(RuleId, RepoPath), IntentId>,
}

impl Intents {
    /// A copy without what [`Self::insert`] derives.
    pub fn durable(&self) -> Self {
        Self { last: self.last, live: self.live.clone(), ..Self::default() }
    }

    pub fn insert(&mut self, live: Live) {
        let intent = &live.intent;
        if let IntentId::Declared(number) = intent.id {
            self.last = self.last.max(number);
        }
        self.dependents.extend(intent.after.iter().map(|dependency| (*dependency, intent.id)));
        self.twins.insert(intent);
        self.by_violation.extend(intent.declared_by.violation().map(|violation| (violation, intent.id)));
        self.live.insert(intent.id, live);
    }

    pub fn remove(&mut self, id: IntentId) -> Option<Live> {
        let live = self.live.remove(&id)?;
        for dependency in &live.intent.after {
            self.dependents.remove(&(*dependency, id));
        }
        self.twins.remove(&live.intent);
        if let Some(violation) = live.intent.declared_by.violation() {
            self.by_violation.remove(&violation);
        }
        Some(live)
    }

    pub fn dependents_of(&self, id: IntentId) -> impl Iterator<Item = IntentId> {
        let pairs = self.dependents.range((id, IntentId::default())..);
        pairs.take_while(move |(dependency, _)| *dependency == id).map(|(_, dependent)| *dependent)
    }

    /// The first of an intent's dependencies that is not finished.
    pub fn blocker(&self, intent: &Intent) -> Option<IntentId> {
        intent.after.iter().copied().find(|dependency| self.live.contains_key(dependency))
    }

    /// The id that the intent declared `offset` places after the next would get.
    pub fn upcoming_id(&self, offset: usize) -> IntentId {
        IntentId::Declared(self.last + 1 + offset as u64)
    }
}

impl Colony {
    pub fn intent(&self, id: IntentId) -> Option<&Live> {
        self.intents.live.get(&id)
    }

    /// The unfinished intents from `first` on, oldest first.
    pub fn live_intents(&self, first: IntentId) -> impl DoubleEndedIterator<Item = &Live> {
        self.intents.live.range(first..).map(|(_, live)| live)
    }

    /// An unfinished intent, or else a problem that says how it ended.
    pub fn live_intent(&self, id: IntentId, past: &Past) -> Result<&Live, Problem> {
        self.intent(id).ok_or_else(|| match past.get(&id).map(|finished| &finished.ending) {
            Some(Ending::Done { proposal, agent, commit }) => {
                let how = commit.map_or("found it on trunk".into(), |commit| format!("landed as {commit}"));
                Problem::conflict(format!("{id} is already done: {proposal} by {agent} {how}"))
            }
            Some(Ending::Withdrawn { by, why }) => {
                Problem::conflict(format!("{id} was withdrawn by {by}{}", because(why)))
            }
            None => Problem::not_found(format!("there is no intent {id}")),
        })
    }

    pub fn status_of(&self, live: &Live) -> IntentStatus {
        let waits = |id| self.proposal(id).is_some_and(|open| matches!(open.stage, Stage::Waiting(_)));
        match live.progress {
            Progress::Open if self.intents.blocker(&live.intent).is_some() => IntentStatus::Blocked,
            Progress::Open => IntentStatus::Open,
            Progress::Held(_) => IntentStatus::Held,
            Progress::Proposed(id) if waits(id) => IntentStatus::Waiting,
            Progress::Proposed(_) => IntentStatus::Proposed,
            Progress::Landed(_) => IntentStatus::Testing,
            Progress::Reported(_) if self.is_still_raced(live) => IntentStatus::Held,
            Progress::Reported(_) => IntentStatus::Escalated,
        }
    }

    /// Says why `agent` may not take or propose for this intent, if it may not.
    pub(crate) fn require_free(
        &self,
        Live { intent, progress, .. }: &Live,
        agent: &AgentName,
    ) -> Result<(), Problem> {
        let proposer = |id| self.proposal(id).map(|open| &open.proposal.agent);
        let why = match progress {
            Progress::Held(holder) if holder != agent => format!("is held by {holder}"),
            Progress::Proposed(id) if proposer(*id) != Some(agent) => {
                format!("already has the proposal {id}")
            }
            Progress::Landed(_) => "has had a change land, which is being tested".into(),
            Progress::Reported(report) => format!("waits for a person: {}", report.text),
            _ => match self.intents.blocker(intent) {
                Some(blocker) => format!("comes after {blocker}, which is not done"),
                None => return Ok(()),
            },
        };
        Err(Problem::conflict(format!("{} {why}", intent.id)).then("call take for other work"))
    }
}

impl Intent {
    /// Whether it is one of a contest's further places, which nobody has declared.
    pub fn is_copy(&self) -> bool {
        self.places.first().is_some_and(|first| *first != self.id)
    }
}

impl Origin {
    fn violation(&self) -> Option<(RuleId, RepoPath)> {
        if let Self::Rule { rule, path } = self { Some((*rule, path.clone())) } else { None }
    }

    pub(crate) fn depth(&self) -> u32 {
        if let Self::Agent { depth, .. } = self { *depth } else { 0 }
    }
}

/// `why` as the end of a sentence.
pub(crate) fn because(why: &str) -> String {
    if why.is_empty() { String::new() } else { format!(": {why}") }
}
