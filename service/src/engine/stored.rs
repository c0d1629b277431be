//! A colony as its store has it: what an engine starts from, and what a node that only reads keeps up.

use std::path::PathBuf;

use bytes::Bytes;
use cluster::{Mirror, Tail};
use codemap::CodeMap;
use colony::{Colony, Record};
use githost::store::{Archive, ObjectCache, Repository, Store};
use githost::{Error, ObjectId, Objects, Result};
use jiff::Timestamp;

use crate::Index;

pub struct Stored {
    pub store: Store,
    pub colony: Colony,
    /// The size of the snapshot's state.
    pub(super) state_bytes: u64,
}

/// All that has happened in a colony up to one moment, for reading beside it.
pub struct Moment {
    repository: Repository,
    archive: Archive,
    tip: Option<ObjectId>,
    path: PathBuf,
}

impl Stored {
    pub fn recover((store, snapshot): (Store, Option<Bytes>), now: Timestamp) -> Result<Self> {
        let state_bytes = snapshot.as_ref().map_or(0, |state| state.len() as u64);
        let colony = snapshot.map(|state| serde_json::from_slice(&state)).transpose();
        let mut colony: Colony =
            colony.map_err(|cause| Error::damaged(store.root().path_of(""), cause))?.unwrap_or_default();
        colony.restore(now);
        let mut stored = Self { store, colony, state_bytes };
        stored.replay(0).map(|()| stored)
    }

    /// From a cluster. `earlier` is a repository of the same history, whose open packs are used again.
    pub fn mirrored(
        mirror: &Mirror,
        tail: Tail,
        cache: &ObjectCache,
        earlier: Option<&Repository>,
    ) -> Result<Self> {
        Self::recover(
            Store::open_with(mirror.folder()?, cache, earlier, |from| tail.open(from))?,
            Timestamp::now(),
        )
    }

    /// Takes in the next frames, which another node has written.
    pub fn follow(&mut self, frames: &[Bytes]) -> Result<()> {
        let known = self.store.events_since_checkpoint().len();
        self.store.follow(frames)?;
        self.replay(known)
    }

    pub fn moment(&self) -> Moment {
        Moment {
            repository: self.store.repository().clone(),
            archive: self.store.archive(),
            tip: self.colony.trunk.as_ref().map(|trunk| trunk.tip.commit),
            path: self.store.root().path_of(""),
        }
    }

    fn replay(&mut self, skipped_frames: usize) -> Result<()> {
        for record in self.store.events_since_checkpoint()[skipped_frames..].iter().flat_map(records) {
            self.colony.apply(&record.map_err(|cause| Error::damaged(self.store.root().path_of(""), cause))?);
        }
        Ok(())
    }
}

impl Moment {
    /// Brings `index` up to this moment, and returns its code map.
    pub fn teach(&self, index: &mut Index) -> Result<CodeMap> {
        let Self { repository, archive, tip, path } = self;
        if index.covered()? > archive.frames() {
            index.clear()?;
        }
        for events in archive.events_from(index.covered()?)? {
            for record in records(&events?) {
                index.stage(repository, &record.map_err(|cause| Error::damaged(path, cause))?.event)?;
            }
            index.store(None)?;
        }
        index.store(Some(archive.frames()))?;
        let mut code = index.code_map()?;
        let tree =
            tip.map(|tip| repository.commit(tip)).transpose()?.map_or(ObjectId::EMPTY_TREE, |tip| tip.tree);
        if code.tree() != tree {
            code.catch_up(repository, tree)?;
            code.store()?;
        }
        Ok(code)
    }
}

fn records(events: &Bytes) -> impl Iterator<Item = serde_json::Result<Record>> {
    serde_json::Deserializer::from_slice(events).into_iter()
}
