use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use colony::{Colony, Proposal, ProposalId, Stage};
use config::limits;
use foldhash::{HashMap, HashSet};
use githost::RepoPath;

/// Lower goes first.
type Rank = (Reverse<u8>, ProposalId);

/// A queue of approved proposals for each region. Derived from the colony's state, and never stored.
#[derive(Default)]
pub struct Lanes {
    lanes: HashMap<RepoPath, BTreeSet<Rank>>,
    /// The first of each lane.
    fronts: BTreeMap<Rank, RepoPath>,
}

impl Lanes {
    pub fn of(colony: &Colony) -> Self {
        let mut lanes = Self::default();
        for open in colony.undecided().filter(|open| matches!(open.stage, Stage::Approved(_))) {
            lanes.push(colony, &open.proposal);
        }
        lanes
    }

    pub fn is_empty(&self) -> bool {
        self.fronts.is_empty()
    }

    pub fn push(&mut self, colony: &Colony, proposal: &Proposal) {
        self.change_lane(proposal.region(&colony.policy), |lane| {
            lane.insert((Reverse(proposal.intent.priority), proposal.id))
        });
    }

    /// Takes up to `limit` proposals by priority and age, none of which writes what another reads or writes.
    /// A lane whose first must wait for the next batch gives no more to this one.
    pub fn next_batch(&mut self, colony: &Colony, limit: usize) -> Vec<Arc<Proposal>> {
        let (mut batch, mut touched) = (Vec::new(), Touched::default());
        let (mut after, mut skipped) = (Bound::Unbounded, 0);
        while batch.len() < limit && skipped < limits::BATCH_SKIPPED_LANES {
            let Some((&rank, region)) = self.fronts.range((after, Bound::Unbounded)).next() else { break };
            after = Bound::Excluded(rank);
            // One that was withdrawn or superseded while it queued just drops out.
            if let Some(open) =
                colony.proposal(rank.1).filter(|open| matches!(open.stage, Stage::Approved(_)))
            {
                if !touched.admit(&open.proposal) {
                    skipped += 1;
                    continue;
                }
                batch.push(open.proposal.clone());
            }
            self.change_lane(region.clone(), |lane| lane.remove(&rank));
        }
        batch
    }

    fn change_lane(&mut self, region: RepoPath, change: impl FnOnce(&mut BTreeSet<Rank>) -> bool) {
        let lane = self.lanes.entry(region.clone()).or_default();
        if let Some(front) = lane.first() {
            self.fronts.remove(front);
        }
        change(lane);
        match lane.first() {
            Some(front) => drop(self.fronts.insert(*front, region)),
            None => drop(self.lanes.remove(&region)),
        }
    }
}

/// The paths that a batch reads and writes.
#[derive(Default)]
struct Touched<'a> {
    read: HashSet<&'a RepoPath>,
    written: HashSet<&'a RepoPath>,
}

impl<'a> Touched<'a> {
    fn admit(&mut self, proposal: &'a Proposal) -> bool {
        let reads = proposal.patch.reads.iter().map(|read| &read.path);
        let writes = proposal.patch.writes.iter().map(|write| &write.path);
        let is_disjoint = reads.clone().chain(writes.clone()).all(|path| !self.written.contains(path))
            && writes.clone().all(|path| !self.read.contains(path));
        if is_disjoint {
            self.read.extend(reads);
            self.written.extend(writes);
        }
        is_disjoint
    }
}
