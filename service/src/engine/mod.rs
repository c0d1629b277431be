//! One colony's state, storage and trunk writer, stepped a cycle at a time.
//!
//! The engine has no thread and no clock of its own. The server drives it from a runner, and the
//! crash simulation drives the very same code by hand.

mod cycle;
mod landing;
mod push;
mod revert;
mod review;
mod rules;
mod stored;
mod testing;
mod upkeep;
mod upstream;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use codemap::CodeMap;
use colony::{Colony, Record};
use config::Committer;
pub use cycle::Cycle;
use githost::Result;
use githost::store::{Folder, ObjectCache, Repack, Repository, Stillness, Store, Transaction};
use hooks::certify::Job;
use hooks::lanes::Lanes;
use jiff::Timestamp;
use notes::Signer;
pub use push::{Action, Applied, Prepared};
pub use review::{Asked, Subject};
pub use stored::Stored;
pub use upkeep::{Listener, Upkeep};

use crate::Index;

/// After any error it must be opened again, since its memory may be ahead of its disk.
pub struct Engine {
    colony: Colony,
    store: Store,
    index: Index,
    code: CodeMap,
    lanes: Lanes,
    tests: testing::Tests,
    hearings: review::Hearings,
    /// The size of the last snapshot's state.
    state_bytes: Arc<AtomicU64>,
}

/// What a cycle's landings are signed with, and when.
#[derive(Clone, Copy)]
pub struct Stamp<'a> {
    pub signer: &'a Signer,
    pub committer: &'a Committer,
    pub now: Timestamp,
}

impl Engine {
    /// Recovers the colony in `folder`, or starts an empty one there, and catches `index` up.
    pub fn open(folder: Folder, cache: &ObjectCache, index: Index, now: Timestamp) -> Result<Self> {
        Self::new(Stored::recover(Store::open(folder, cache)?, now)?, index, now)
    }

    pub fn new(stored: Stored, mut index: Index, now: Timestamp) -> Result<Self> {
        let code = stored.moment().teach(&mut index)?;
        let Stored { store, mut colony, state_bytes } = stored;
        let state_bytes = Arc::new(state_bytes.into());
        colony.restart_lease_clocks(now);
        store.set_head(&colony.trunk_ref)?;
        Ok(Self {
            lanes: Lanes::of(&colony),
            tests: testing::Tests::of(&colony),
            hearings: review::Hearings::new(&colony, now),
            colony,
            store,
            index,
            code,
            state_bytes,
        })
    }

    pub fn colony(&self) -> &Colony {
        &self.colony
    }

    pub fn repository(&self) -> &Repository {
        self.store.repository()
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Whether a cycle would do something even if it were given no work.
    pub fn has_work(&self) -> bool {
        (!self.colony.is_paused && !self.lanes.is_empty()) || self.hearings.has_work()
    }

    /// When a cycle will next have something to do, though it is given no work.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let deadlines = [
            self.colony.next_deadline(now),
            self.tests.next_deadline(&self.colony, now),
            self.hearings.next_deadline(now),
            self.hearings.contests.next_deadline(&self.colony),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub fn is_testing(&self) -> bool {
        self.tests.is_busy()
    }

    pub fn set_models(&mut self, models: Arc<models::Models>) {
        self.hearings.models = models;
    }

    /// The model calls that the cycles so far have asked for. Each must be answered by [`Cycle::hear`].
    pub fn take_calls(&mut self) -> Vec<Asked> {
        std::mem::take(&mut self.hearings.asked)
    }

    /// The test runs that the cycles so far have asked for. Each must be answered by [`Cycle::finish_job`].
    pub fn take_jobs(&mut self) -> Vec<Job> {
        std::mem::take(&mut self.tests.jobs)
    }

    /// Runs `work`, lands what is ready, and makes it all durable with one sync. Only then is any of
    /// it shown to readers, and only then may `work`'s result be acted on.
    pub fn cycle<T>(
        &mut self,
        stamp: Stamp<'_>,
        work: impl FnOnce(&mut Cycle<'_>) -> T,
    ) -> Result<(T, Vec<Record>)> {
        let repository = self.store.repository().clone();
        let mut cycle = Cycle {
            colony: &mut self.colony,
            index: &mut self.index,
            code: &mut self.code,
            lanes: &mut self.lanes,
            tests: &mut self.tests,
            hearings: &mut self.hearings,
            transaction: Transaction::new(&repository),
            records: Vec::new(),
            now: stamp.now,
        };
        let silent = cycle.colony.pass_time(stamp.now);
        cycle.record_all(silent)?;
        let result = work(&mut cycle);
        cycle.tend_hearings()?;
        cycle.land(stamp)?;
        cycle.tend_errands()?;
        cycle.tend_tests()?;

        let Cycle { transaction, records, .. } = cycle;
        let before = self.store.sequence();
        let refs = self.store.commit(transaction)?;
        // A client can push onto a commit as soon as it can fetch it, so the index goes first.
        self.index.store(Some(self.store.sequence()).filter(|after| *after != before))?;
        self.code.store()?;
        refs.publish();
        Ok((result, records))
    }

    /// Whether the journal has grown to `times` what is worth a checkpoint: `bytes`, or more for a colony
    /// whose state is large, since each checkpoint writes all of that. With 0, whether it holds anything.
    pub fn wants_checkpoint(&self, bytes: u64, times: u64) -> bool {
        self.store
            .wants_checkpoint(bytes.max(2 * self.state_bytes.load(Ordering::Relaxed)).saturating_mul(times))
    }

    pub fn archive(&self) -> githost::store::Archive {
        self.store.archive()
    }

    pub fn journalled_bytes(&self) -> u64 {
        self.store.journalled_bytes()
    }

    pub fn stillness(&self) -> Stillness {
        self.store.stillness()
    }

    /// Gives a checkpoint something to cut off.
    fn write_blank_frame(&mut self) -> Result<()> {
        let repository = self.store.repository().clone();
        let mut transaction = Transaction::new(&repository);
        transaction.events.push(b'\n');
        self.store.commit(transaction)?.publish();
        self.index.store(Some(self.store.sequence()))
    }

    /// Cuts a checkpoint, and returns the work of writing it, which may run beside later cycles.
    /// It must have succeeded before the next is cut. With `repacks` that work leads to more.
    pub fn start_checkpoint(
        &mut self,
        repacks: bool,
    ) -> Result<impl FnOnce() -> Result<Option<Repack>> + Send + use<>> {
        // Pinned bases are on trunk. A merged base is on no ref.
        let proposals = self.colony.undecided().map(|open| &open.proposal);
        let joins = self.colony.undecided().filter_map(|open| open.proposal.joins.as_ref());
        let conflict = self.colony.upstream.iter().flat_map(|upstream| &upstream.conflict);
        let roots = repacks.then(|| {
            proposals
                .flat_map(|it| {
                    it.resolutions.iter().map(|it| it.merged).chain([it.patch.head.1, it.patch.base_tree])
                })
                .chain(self.colony.module_blobs())
                .chain(joins.flat_map(|join| [join.tree, join.inbound.commit.1]))
                .chain(conflict.flat_map(|(_, inbound)| [inbound.base, inbound.commit.1]))
                .collect()
        });
        let (checkpoint, colony, index) =
            (self.store.start_checkpoint(roots)?, self.colony.durable(), self.index.clone());
        let state_bytes = self.state_bytes.clone();
        Ok(move || {
            let state = serde_json::to_vec(&colony).expect("a colony always encodes");
            state_bytes.store(state.len() as u64, Ordering::Relaxed);
            let repack = checkpoint.run(&state, &colony.trunk_ref)?;
            index.flush().map(|()| repack)
        })
    }
}
