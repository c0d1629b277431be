//! What a colony looks up about its past, derived from its events and its repository.

mod cochange;
mod database;
mod shelf;

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::Epoch;
use colony::{Bills, Charge, ReviewEvent};
use colony::{
    Code, Dated, EditId, Event, Finished, IntentId, Outcome, ProposalId, Reason, TrunkPoint, Verdict,
};
use database::Database;
pub use database::Indexes;
use githost::{ObjectId, Objects, RepoPath, Result, history};
use hooks::{History, Version};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One colony's index. Entries that a clone has staged are seen by that clone alone.
#[derive(Clone)]
pub struct Index {
    database: Arc<Database>,
    tree: sled::Tree,
    staged: BTreeMap<Vec<u8>, Vec<u8>>,
    outlines: codemap::Outlines,
}

/// Most keys start with a time or a count, so new entries fall on the few pages that are in memory.
enum Key<'a> {
    /// To the number of journal frames that the index covers.
    Covered,
    /// In a cluster, to the epoch in which it was last written.
    Epoch,
    /// To a position on trunk.
    Trunk(Dated),
    /// To an [`Outcome`].
    Proposal(ProposalId),
    /// To a [`Finished`], as JSON, whose fields come and go.
    Intent(IntentId),
    /// To the files that change with this one.
    Companions(&'a RepoPath),
    /// To a [`Version`].
    Path(&'a RepoPath, u64),
    /// With a call's serial number, to what it was for and its bill.
    Charge(IntentId, u64),
    /// To a proposal's number and, for an upstream commit that it has merged, the newest trunk commit which that has.
    Head(Dated),
    /// These two to a proposal's number.
    RevertOf(ProposalId),
    Edit(EditId),
}

impl Key<'_> {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Covered => b"c".into(),
            Self::Epoch => b"c-epoch".into(),
            Self::Trunk(Dated(time, id)) => [b"t", &time.to_be_bytes()[..], id.as_bytes()].concat(),
            Self::Proposal(id) => [b"o", &id.0.to_be_bytes()[..]].concat(),
            Self::Intent(IntentId::Declared(number)) => [b"i", &number.to_be_bytes()[..]].concat(),
            Self::Intent(IntentId::Of(_)) => b"j".into(),
            Self::Charge(intent, serial) => {
                [format!("s{intent}\0").as_bytes(), &serial.to_be_bytes()].concat()
            }
            Self::Companions(path) => [b"k", path.as_bytes()].concat(),
            Self::RevertOf(id) => [b"r", &id.0.to_be_bytes()[..]].concat(),
            Self::Head(Dated(time, id)) => [b"h", &time.to_be_bytes()[..], id.as_bytes()].concat(),
            Self::Edit(EditId(time, digest)) => {
                [b"e", &time.to_be_bytes()[..], &digest.to_be_bytes()].concat()
            }
            // Counted downwards, so that the newest landing is the first of a forward scan.
            Self::Path(path, position) => [b"p", path.as_bytes(), b"\0", &(!position).to_be_bytes()].concat(),
        }
    }
}

impl Index {
    fn new(database: Arc<Database>, tree: sled::Tree, outlines: codemap::Outlines) -> Self {
        Self { database, tree, staged: BTreeMap::new(), outlines }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.database.has_failed()
    }

    /// How many journal frames the index covers.
    pub(crate) fn covered(&self) -> Result<u64> {
        Ok(self.get(Key::Covered)?.unwrap_or(0))
    }

    pub(crate) fn epoch(&self) -> Result<Epoch> {
        Ok(Epoch(self.get(Key::Epoch)?.unwrap_or(0)))
    }

    pub(crate) fn set_epoch(&mut self, epoch: Epoch) -> Result<()> {
        self.put(Key::Epoch, &epoch.0);
        self.store(None)
    }

    pub(crate) fn clear(&self) -> Result<()> {
        self.database.check(self.tree.remove(Key::Covered.bytes()).and_then(|_| self.tree.clear()))
    }

    /// Takes in an event. Doing so again, in order, changes nothing.
    pub(crate) fn stage(&mut self, objects: &dyn Objects, event: &Event) -> Result<()> {
        match event {
            Event::Seeded { tip, .. } => {
                let ancestors = ancestors(objects, *tip)?;
                self.learn_history(objects, *tip)?;
                for commit in ancestors {
                    self.put(Key::Trunk(commit), &0_u64);
                }
            }
            Event::Decided { outcome, head, landing } => {
                let number = outcome.proposal.0;
                self.put(Key::Proposal(outcome.proposal), outcome);
                if !matches!(&outcome.verdict, Verdict::Returned(reason) if reason.code != Code::StaleRead) {
                    self.put(Key::Head(*head), &(number, None::<TrunkPoint>));
                }
                if let Some(landing) = landing {
                    self.learn_landing(landing.position, &landing.paths)?;
                    self.put(Key::Trunk(landing.commit), &landing.position);
                    for (path, &replaced) in landing.paths.iter().zip(&landing.replaced) {
                        let version =
                            Version { proposal: outcome.proposal, time: landing.commit.0, replaced };
                        self.put(Key::Path(path, landing.position), &version);
                    }
                    landing
                        .joins
                        .into_iter()
                        .for_each(|(commit, base)| self.put(Key::Head(commit), &(number, Some(base))));
                    landing.reverts.into_iter().for_each(|undone| self.put(Key::RevertOf(undone), &number));
                    landing.edits.iter().for_each(|edit| self.put(Key::Edit(*edit), &number));
                }
            }
            Event::Reviewed(ReviewEvent::Charged(Charge {
                serial,
                expense,
                intent: Some(intent),
                bill,
                ..
            })) => {
                self.put(Key::Charge(*intent, *serial), &(expense, bill));
            }
            Event::Finished(finished) => {
                self.put(
                    Key::Intent(finished.intent.id),
                    &serde_json::to_string(finished).expect("an intent always encodes"),
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Shows the staged entries to everyone. Their events must be durable.
    pub(crate) fn store(&mut self, covered: Option<u64>) -> Result<()> {
        let mark = covered.map(|covered| (Key::Covered.bytes(), encode(&covered)));
        let mut entries = std::mem::take(&mut self.staged).into_iter().chain(mark);
        self.database.check(entries.try_for_each(|(key, value)| self.tree.insert(key, value).map(drop)))
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.database.flush()
    }

    /// Newest first, from the landing at `position` on.
    pub fn versions_until(
        &self,
        path: &RepoPath,
        position: u64,
    ) -> impl Iterator<Item = Result<Version>> + use<'_> {
        let keys = Key::Path(path, position).bytes()..=Key::Path(path, 0).bytes();
        let staged = self.staged.range(keys.clone()).map(|(_, value)| self.decode(value));
        staged.chain(self.tree.range(keys).values().map(|value| self.decode(&self.database.check(value)?)))
    }

    /// Of the calls that are durable.
    pub fn spent_on(&self, intent: IntentId) -> Result<Bills> {
        let mut bills = Bills::new();
        for value in
            self.tree.range(Key::Charge(intent, 0).bytes()..=Key::Charge(intent, u64::MAX).bytes()).values()
        {
            let (expense, bill) = self.decode(&self.database.check(value)?)?;
            *bills.entry(expense).or_default() += bill;
        }
        Ok(bills)
    }

    /// The landing that has undone `id`, unless that has been undone in turn.
    pub fn revert_of(&self, id: ProposalId) -> Result<Option<ProposalId>> {
        let (mut first, mut last, mut is_undone) = (None, id, false);
        while let Some(next) = self.get(Key::RevertOf(last))?.map(ProposalId) {
            (first, last, is_undone) = (first.or(Some(next)), next, !is_undone);
        }
        Ok(first.filter(|_| is_undone))
    }

    pub fn finished(&self, id: IntentId) -> Result<Option<Finished>> {
        Ok(self.finished_from(id, 1)?.pop().filter(|finished| finished.intent.id == id))
    }

    /// The first `count` finished intents from `first` on.
    pub fn finished_from(&self, first: IntentId, count: usize) -> Result<Vec<Finished>> {
        let keys = Key::Intent(first).bytes()..Key::Intent(IntentId::Of(ProposalId(0))).bytes();
        let mut texts = BTreeMap::new();
        for entry in self.tree.range(keys.clone()).take(count) {
            let (key, value) = self.database.check(entry)?;
            texts.insert(key.to_vec(), self.decode::<String>(&value)?);
        }
        for (key, value) in self.staged.range(keys).take(count) {
            texts.insert(key.clone(), self.decode(value)?);
        }
        texts.values().take(count).map(|text| self.parse(text)).collect()
    }

    /// The last `count` finished intents before `end` that are durable, newest first.
    pub fn finished_before(&self, end: IntentId, count: usize) -> Result<Vec<Finished>> {
        let values =
            self.tree.range(Key::Intent(IntentId::default()).bytes()..Key::Intent(end).bytes()).values();
        values
            .rev()
            .take(count)
            .map(|value| self.parse(&self.decode::<String>(&self.database.check(value)?)?))
            .collect()
    }

    fn parse(&self, text: &str) -> Result<Finished> {
        self.database
            .check(serde_json::from_str(text).map_err(|cause| sled::Error::Unsupported(cause.to_string())))
    }

    fn outcome_under(&self, key: Key<'_>) -> Result<Option<Outcome>> {
        self.get(key)?.map_or(Ok(None), |number| self.outcome(ProposalId(number)))
    }

    fn put(&mut self, key: Key<'_>, value: &impl Serialize) {
        self.staged.insert(key.bytes(), encode(value));
    }

    fn get<T: DeserializeOwned>(&self, key: Key<'_>) -> Result<Option<T>> {
        let key = key.bytes();
        match self.staged.get(&key) {
            Some(value) => self.decode(value).map(Some),
            None => self.database.check(self.tree.get(key))?.map(|value| self.decode(&value)).transpose(),
        }
    }

    fn decode<T: DeserializeOwned>(&self, value: &[u8]) -> Result<T> {
        self.database
            .check(postcard::from_bytes(value).map_err(|cause| sled::Error::Unsupported(cause.to_string())))
    }
}

impl History for Index {
    fn position_of(&self, commit: Dated) -> Result<Option<u64>> {
        self.get(Key::Trunk(commit))
    }

    fn settled(&self, head: Dated) -> Result<Option<Outcome>> {
        let Some((number, base)) = self.get::<(u64, Option<TrunkPoint>)>(Key::Head(head))? else {
            return Ok(None);
        };
        let Some(mut outcome) = self.outcome(ProposalId(number))? else { return Ok(None) };
        if let Some(base) = base {
            outcome.base = base;
        } else if let Some(revert) = self.revert_of(outcome.proposal)? {
            let reason = Reason::new(
                Code::Reverted,
                format!("{:.12} landed as {}, and {revert} has reverted that", head.1, outcome.proposal),
            );
            outcome.verdict = Verdict::Returned(
                reason.with_detail("Start again from trunk, and put the mended change in a new commit."),
            );
        }
        Ok(Some(outcome))
    }

    fn outcome(&self, id: ProposalId) -> Result<Option<Outcome>> {
        self.get(Key::Proposal(id))
    }

    fn versions_of(&self, path: &RepoPath) -> Box<dyn Iterator<Item = Result<Version>> + '_> {
        Box::new(self.versions_until(path, u64::MAX))
    }

    fn landing_of(&self, edit: EditId) -> Result<Option<Outcome>> {
        self.outcome_under(Key::Edit(edit))
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("an index entry always encodes")
}

fn ancestors(objects: &dyn Objects, tip: ObjectId) -> Result<Vec<Dated>> {
    let mut found = Vec::new();
    history::parents_first([tip], |id| {
        let commit = objects.commit(id)?;
        found.push(Dated::from(&commit));
        Ok::<_, githost::Error>(Some(commit.parents))
    })?;
    Ok(found)
}
