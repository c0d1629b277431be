//! A node's copy of a colony of its cluster. It serves fetches, and makes a takeover quick.

use std::sync::Arc;
use std::time::Instant;

use cluster::{Cluster, Epoch, Lease, Mirror, Progress};
use colony::{AgentName, ColonyName, Problem};
use githost::store::Repository;
use jiff::Timestamp;

use super::{Colonies, Slot, no_colony};
use crate::Index;
use crate::engine::{Engine, Stored};
use crate::runner::{Front, Runner};

/// What this node has of one colony. It has a replica only while it has no engine.
#[derive(Default)]
pub(super) struct Cached {
    /// The last that was used in its folder.
    mirror: Option<Mirror>,
    replica: Option<Replica>,
    /// Since when nothing has had a use for it, as far as is known.
    pub unused_since: Option<Instant>,
}

struct Replica {
    stored: Stored,
    progress: Progress,
    /// It has all that was committed before this.
    as_of: Instant,
}

/// What a fetch is served from.
pub enum Source {
    Writer(Arc<Runner>),
    Replica(View),
}

/// A replica, with at least all that was committed when it was asked for.
pub struct View {
    pub repository: Repository,
    pub front: Arc<Front>,
    /// That of the agent who asked.
    pub lease: Option<colony::Lease>,
}

impl Colonies {
    /// Never takes a lease. Blocks while it catches up.
    pub fn follow(&self, cluster: &Cluster, name: &ColonyName, agent: &AgentName) -> Result<Source, Problem> {
        let asked_at = Instant::now();
        self.in_slot(name, |slot, mut cached| {
            if let Some(runner) = self.loaded(name) {
                return Ok(Source::Writer(runner));
            }
            let Stored { store, colony, .. } =
                &self.catch_up(cluster, name, slot, &mut cached, asked_at)?.stored;
            let (repository, lease) = (store.repository().clone(), colony.lease_of(agent).cloned());
            Ok(Source::Replica(View { repository, front: Front::of(colony), lease }))
        })
    }

    /// Keeps the files and the index of another node's colony up to date. Fetches do not wait for the index.
    pub(super) fn stand_by(
        &self,
        cluster: &Cluster,
        name: &ColonyName,
        progress: Progress,
    ) -> Result<(), Problem> {
        self.in_slot(name, |slot, mut cached| {
            let mut indexed = slot.indexed.lock();
            if *indexed == progress || self.loaded(name).is_some() {
                return Ok(());
            }
            let replica = self.catch_up(cluster, name, slot, &mut cached, Instant::now())?;
            let (moment, progress) = (replica.stored.moment(), replica.progress);
            drop(cached);
            let mut index = self.index_in(cluster, name, progress.epoch)?;
            moment.teach(&mut index)?;
            index.flush()?;
            *indexed = progress;
            Ok(())
        })
    }

    /// Opens the colony for writing, from what is cached and what has been committed since.
    pub(super) fn take_over(
        &self,
        cluster: &Cluster,
        name: &ColonyName,
        slot: &Slot,
        cached: &mut Cached,
    ) -> Result<(Engine, Lease), Problem> {
        // First, since the colony is without a writer from the lease until the engine runs.
        let mut indexed = slot.indexed.lock();
        *indexed = Progress::default();
        let lease = cluster.take_lease(name.as_str()).map_err(githost::Error::from)?;
        let (epoch, earlier) = (lease.epoch, cached.replica.take());
        let mirror = self.next_mirror(cluster, name, cached, Some(lease.clone()));
        let tail = mirror.catch_up(None).map_err(githost::Error::from)?.ok_or_else(|| no_colony(name))?;
        let earlier = still_valid(cluster, name, earlier)?;
        let stored = Stored::mirrored(&mirror, tail, &self.cache, earlier.as_ref())?;
        let engine = Engine::new(stored, self.index_in(cluster, name, epoch)?, Timestamp::now())?;
        cached.mirror = Some(mirror);
        Ok((engine, lease))
    }

    fn catch_up<'a>(
        &self,
        cluster: &Cluster,
        name: &ColonyName,
        slot: &Slot,
        cached: &'a mut Cached,
        until: Instant,
    ) -> Result<&'a Replica, Problem> {
        slot.unload();
        cached.unused_since = None;
        // After any failure below there is no replica, and the next try starts over.
        let replica = match cached.replica.take() {
            Some(replica) if replica.as_of >= until => replica,
            earlier => {
                let as_of = Instant::now();
                let kept = cached.mirror.take_if(|_| earlier.is_some());
                let mirror = kept.unwrap_or_else(|| self.next_mirror(cluster, name, cached, None));
                let before = earlier.as_ref().map(|replica| replica.stored.store.sequence());
                let tail = match mirror.catch_up(before) {
                    Ok(tail) => tail.ok_or_else(|| no_colony(name))?,
                    Err(error) => {
                        // Nothing has changed, and without the database nothing will.
                        (cached.replica, cached.mirror) = (earlier, Some(mirror));
                        return Err(githost::Error::from(error).into());
                    }
                };
                let progress = tail.progress;
                let stored = match earlier.zip(before) {
                    Some((Replica { mut stored, .. }, before)) if !tail.is_whole => {
                        stored.follow(&tail.frames_from(before)?).map(|()| stored)?
                    }
                    earlier => {
                        let earlier = still_valid(cluster, name, earlier.map(|(replica, _)| replica))?;
                        Stored::mirrored(&mirror, tail, &self.cache, earlier.as_ref())?
                    }
                };
                cached.mirror = Some(mirror);
                Replica { stored, progress, as_of }
            }
        };
        Ok(cached.replica.insert(replica))
    }

    /// The caller puts it back once it has opened, so that after a failure every local file is checked again.
    fn next_mirror(
        &self,
        cluster: &Cluster,
        name: &ColonyName,
        cached: &mut Cached,
        lease: Option<Lease>,
    ) -> Mirror {
        let first = || cluster.mirror(name.as_str(), &self.folder.path_of(name.as_str()));
        cached.mirror.take().unwrap_or_else(first).successor(lease)
    }

    /// The colony's index, for use in `epoch`. What this node has kept of another history goes first.
    fn index_in(&self, cluster: &Cluster, name: &ColonyName, epoch: Epoch) -> githost::Result<Index> {
        let mut index = self.indexes.of(name)?;
        if index.epoch()? != epoch {
            if !cluster.continues(name.as_str(), index.epoch()?, index.covered()?)? {
                self.remove_test_folder(name)?;
                index.clear()?;
            }
            index.set_epoch(epoch)?;
        }
        Ok(index)
    }
}

/// The replica's repository, if the colony has only grown since.
fn still_valid(
    cluster: &Cluster,
    name: &ColonyName,
    replica: Option<Replica>,
) -> githost::Result<Option<Repository>> {
    let Some(Replica { stored, progress, .. }) = replica else { return Ok(None) };
    Ok(cluster
        .continues(name.as_str(), progress.epoch, progress.next_frame)?
        .then(|| stored.store.repository().clone()))
}
