use codemap::CodeMap;
use colony::{
    AgentName, CERTIFIED, Caller, Colony, Event, IntentId, Outcome, Past, Problem, ProposalId, Record, Right,
    Seen, TestEvent, TrunkPoint, Undecided,
};
use githost::store::Transaction;
use githost::{Additions, Objects, Overlay, RefName, RepoPath, Result};
use hooks::History;
use hooks::lanes::{Context, Lanes};
use jiff::Timestamp;

use crate::Index;

/// A colony between two syncs. What is done here is seen at once by the rest of the cycle, and by
/// nobody else until it is durable.
pub struct Cycle<'a> {
    pub(super) colony: &'a mut Colony,
    pub(super) index: &'a mut Index,
    pub(super) code: &'a mut CodeMap,
    pub(super) lanes: &'a mut Lanes,
    pub(super) tests: &'a mut super::testing::Tests,
    pub(super) hearings: &'a mut super::review::Hearings,
    pub(super) transaction: Transaction<'a>,
    pub(super) records: Vec<Record>,
    pub(super) now: Timestamp,
}

impl Cycle<'_> {
    pub fn colony(&self) -> &Colony {
        self.colony
    }

    pub fn index(&self) -> &Index {
        self.index
    }

    pub fn objects(&self) -> &Overlay<'_> {
        &self.transaction.objects
    }

    /// Trunk's tip, with all that has landed in this cycle so far.
    pub fn context(&self) -> Context<'_> {
        Context {
            objects: &self.transaction.objects,
            history: self.index,
            colony: self.colony,
            code: self.code,
            trunk: self.code.tree(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// How a proposal stands, decided or not.
    pub fn outcome(&self, id: ProposalId) -> Result<Outcome, Problem> {
        match self.colony.proposal(id) {
            Some(open) => Ok(open.outcome()),
            None => self
                .index
                .outcome(id)?
                .ok_or_else(|| Problem::not_found(format!("there is no proposal {id}"))),
        }
    }

    /// A proposal that has no final verdict, or else a problem that names the one it has.
    pub fn undecided(&self, id: ProposalId) -> Result<&Undecided, Problem> {
        if let Some(open) = self.colony.proposal(id) {
            return Ok(open);
        }
        let verdict = self.outcome(id)?.verdict;
        let why = verdict.reason().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Err(Problem::conflict(format!("{id} has been decided: {}{why}", verdict.status())))
    }

    /// Those of `ids` that are finished.
    pub fn past(&self, ids: impl IntoIterator<Item = IntentId>) -> Result<Past> {
        let gone = ids.into_iter().filter(|id| self.colony.intent(*id).is_none());
        gone.filter_map(|id| Some(self.index.finished(id).transpose()?.map(|finished| (id, finished))))
            .collect()
    }

    pub fn hear_from(&mut self, agent: &AgentName) {
        self.colony.hear_from(agent, self.now);
    }

    pub fn choose(&mut self, agent: &AgentName) -> Option<IntentId> {
        self.colony.choose(agent, self.now)
    }

    /// Where `agent` reads. Pins it at the tip, if it is not pinned.
    pub fn base_of(&mut self, agent: &AgentName) -> Result<TrunkPoint, Problem> {
        let (base, pinned) = self.colony.base_of(agent)?;
        self.record_all(pinned)?;
        Ok(base)
    }

    /// Someone who cannot propose always reads the tip, and nothing is kept of it.
    pub fn reading_base(&mut self, caller: &Caller) -> Result<TrunkPoint, Problem> {
        if caller.role.has(Right::Propose) { self.base_of(&caller.name) } else { self.colony.tip() }
    }

    pub fn record_reads(&mut self, caller: &Caller, seen: Vec<(RepoPath, Seen)>) -> Result<(), Problem> {
        let event = self.colony.read(&caller.name, seen)?.filter(|_| caller.role.has(Right::Propose));
        Ok(self.record_all(event)?)
    }

    /// They stay only for as long as the colony's state names them.
    pub fn store(&mut self, objects: Additions) {
        self.transaction.objects.absorb(objects);
    }

    pub fn record_all(&mut self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        events.into_iter().try_for_each(|event| self.record(event))
    }

    /// Makes `event` happen, and then what follows from it: to the state, the index, the refs and the journal.
    pub fn record(&mut self, event: Event) -> Result<()> {
        self.index.stage(&self.transaction.objects, &event)?;
        match &event {
            Event::Seeded { tip, .. } => {
                self.transaction.set_ref(&self.colony.trunk_ref, Some(*tip));
                self.code.catch_up(&self.transaction.objects, self.objects().commit(*tip)?.tree)?;
            }
            Event::Proposed(proposal) => {
                self.transaction.set_ref(&proposal.workspace, Some(proposal.patch.head.1))
            }
            Event::Escalated { proposal, .. } => self.tests.want_preview(*proposal),
            Event::Tested(TestEvent::Certified(at)) => {
                self.transaction.set_ref(&RefName::parse(CERTIFIED)?, Some(at.commit))
            }
            Event::PolicyChanged { .. } | Event::Installed(_) | Event::Tested(TestEvent::Reset { .. }) => {
                self.tests.resume();
                self.hearings.retry_by(self.now);
            }
            Event::Approved { proposal, .. } => {
                if let Some(open) = self.colony.proposal(*proposal) {
                    self.lanes.push(self.colony, &open.proposal);
                }
            }
            Event::Decided { outcome, landing, .. } => {
                if let Some(open) = self.colony.proposal(outcome.proposal) {
                    self.transaction.set_ref(&open.proposal.workspace, None);
                }
                if let Some(landing) = landing {
                    self.transaction.set_ref(&self.colony.trunk_ref, Some(landing.commit.1));
                }
            }
            _ => {}
        }
        let record = Record { at: self.now, event };
        let is_seed = matches!(record.event, Event::Seeded { .. });
        let consequences = self.colony.apply(&record);
        serde_json::to_writer(&mut self.transaction.events, &record).expect("an event always encodes");
        self.transaction.events.push(b'\n');
        self.records.push(record);
        if is_seed {
            self.audit_everything()?;
        }
        self.record_all(consequences)
    }
}
