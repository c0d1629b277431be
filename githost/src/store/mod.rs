//! Durable storage for one repository and its owner's events.
//!
//! A [`Transaction`] becomes durable as one frame of the [`Journal`]. Refs and recent objects are
//! served from memory, until a [`Checkpoint`] packs them and lets the frames go.

mod bare;
mod cache;
mod checkpoint;
mod disk;
mod event_log;
mod folder;
mod frame;
mod journal;
mod layers;
mod pack_writer;
mod recent;
mod repository;
mod snapshot;
mod transaction;

use std::sync::Arc;

use bare::Bare;
use bytes::Bytes;
pub use cache::ObjectCache;
pub(crate) use cache::{CacheKey, CacheSpace};
pub use checkpoint::Checkpoint;
pub use disk::{Disk, DiskFile, LocalDisk};
use event_log::EventLog;
pub use folder::Folder;
pub(crate) use folder::{OpenFile, Temporary};
use frame::Frame;
pub use journal::{Discard, FileJournal, Journal};
use layers::Layers;
pub(crate) use pack_writer::{PackWriter, Reader};
use parking_lot::RwLock;
use recent::Recent;
pub use repository::{Refs, Repository};
use snapshot::Snapshot;
pub use transaction::Transaction;

use crate::pack::Pack;
use crate::{Error, ObjectId, RefName, Result};

const JOURNAL: &str = "journal";

/// The writing side of a repository. After any error it must be opened again.
pub struct Store {
    files: Files,
    journal: Box<dyn Journal>,
    repository: Repository,
    /// The first frame that no checkpoint has taken.
    checkpointed: u64,
    /// The events of each frame since.
    events: Vec<Bytes>,
    /// What those frames weigh, and how many packs they name.
    journalled_bytes: u64,
    journalled_packs: usize,
}

#[derive(Clone)]
struct Files {
    root: Folder,
    bare: Bare,
    events: EventLog,
}

/// Ref updates that are durable, and that readers do not see yet.
#[must_use]
pub struct Unpublished(Repository, Vec<(RefName, Option<ObjectId>)>);

impl Store {
    /// Opens or creates the store in `root`. Also returns the owner's state as of the last
    /// checkpoint, if there was one; [`Self::events_since_checkpoint`] brings that up to date.
    pub fn open(root: Folder, cache: &ObjectCache) -> Result<(Self, Option<Bytes>)> {
        root.tidy()?;
        let content = root.map_if_present(snapshot::FILE)?;
        let snapshot =
            content.as_ref().map(|content| Snapshot::decode(&root, content)).transpose()?.unwrap_or_default();
        let state = content.as_ref().map(|content| content.slice_ref(snapshot.state));
        let (journal, frames) = FileJournal::open(root.subfolder(JOURNAL)?, snapshot.sequence)?;

        let files = Files { bare: Bare::open(&root)?, events: EventLog(root.subfolder("events")?), root };
        files.events.0.tidy()?;
        let packs = snapshot
            .packs
            .iter()
            .map(|name| Pack::open(&files.bare.packs, name, cache.space()).map(Arc::new));
        let layers = Layers {
            tables: vec![Arc::new(Recent::new(cache.space()))],
            packs: packs.collect::<Result<_>>()?,
        };
        files.bare.write_refs(&snapshot.refs)?;
        let repository = Repository(Arc::new(repository::Shared {
            layers: RwLock::new(Arc::new(layers)),
            refs: RwLock::new(snapshot.refs),
            pack_folder: files.bare.packs.clone(),
            cache: cache.clone(),
        }));

        let mut store = Self {
            files,
            journal: Box::new(journal),
            repository,
            checkpointed: snapshot.sequence,
            events: Vec::new(),
            journalled_bytes: 0,
            journalled_packs: 0,
        };
        for frame in frames {
            store.apply(&frame)?.publish();
        }
        let layers = store.repository.layers();
        store.files.bare.retain_packs(|name| layers.packs.iter().any(|pack| pack.name == name))?;
        Ok((store, state))
    }

    /// Whether the store in `root` holds frames that no checkpoint has taken.
    pub fn awaits_checkpoint(root: &Folder) -> Result<bool> {
        FileJournal::has_frames(&root.subfolder(JOURNAL)?)
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// The number of the next frame.
    pub fn sequence(&self) -> u64 {
        self.checkpointed + self.events.len() as u64
    }

    pub fn events_since_checkpoint(&self) -> &[Bytes] {
        &self.events
    }

    /// The events of frame `first` and all later ones, perhaps after some earlier ones.
    pub fn events_from(&self, first: u64) -> Result<impl Iterator<Item = Result<Bytes>>> {
        let recent = self.events.iter().skip(first.saturating_sub(self.checkpointed) as usize);
        Ok(self.files.events.read(first..self.checkpointed)?.chain(recent.cloned().map(Ok)))
    }

    /// Names the branch that stock git shows for the stored repository.
    pub fn set_head(&self, head: &RefName) -> Result<()> {
        self.files.bare.write_head(head)
    }

    /// Makes `transaction` durable with one sync, and its objects readable. One that moves no ref and
    /// records no event is dropped.
    pub fn commit(&mut self, transaction: Transaction<'_>) -> Result<Unpublished> {
        if transaction.is_empty() {
            return Ok(Unpublished(self.repository.clone(), Vec::new()));
        }
        let Transaction { objects, refs, events, .. } = transaction;
        let (added, sequence) = (objects.into_additions(), self.sequence());

        let folder = &self.files.bare.packs;
        let mut packs = Vec::new();
        for staged in added.packs {
            let name = format!("pack-{sequence:020}-{}", packs.len());
            packs.push(staged.install(folder, &name, self.repository.cache().space())?.name);
        }
        if !packs.is_empty() {
            folder.sync()?;
        }

        let table = self.repository.layers().tables[0].clone();
        let objects = table.records(&added.objects)?;
        let capacity =
            objects.iter().map(|record| record.data.len() + 48).sum::<usize>() + events.len() + 256;
        let frame = Frame { packs, objects, refs: refs.into_iter().collect(), events: &events };
        let frame =
            postcard::to_extend(&frame, Vec::with_capacity(capacity)).expect("a frame always encodes");
        self.journal.append(sequence, &frame)?;

        let unpublished = self.apply(&frame.into())?;
        table.keep_built(&added.objects);
        Ok(unpublished)
    }

    /// Whether the journal has grown to `bytes`, or names enough packs to slow look-ups.
    pub fn wants_checkpoint(&self, bytes: u64) -> bool {
        const PACKS: usize = 16;
        !self.events.is_empty() && (self.journalled_bytes >= bytes || self.journalled_packs >= PACKS)
    }

    /// Cuts off the frames so far, of which there must be some. The last checkpoint must have succeeded.
    pub fn start_checkpoint(&mut self) -> Result<Checkpoint> {
        let discard_frames = self.journal.cut()?;
        let (layers, frames) = (self.repository.layers(), self.checkpointed..self.sequence());
        let table = Arc::new(Recent::new(self.repository.cache().space()));
        self.repository.change_layers(|layers| layers.tables.insert(0, table));
        (self.checkpointed, self.journalled_bytes, self.journalled_packs) = (frames.end, 0, 0);
        Ok(Checkpoint {
            files: self.files.clone(),
            repository: self.repository.clone(),
            refs: self.repository.0.refs.read().clone(),
            events: std::mem::take(&mut self.events),
            frames,
            layers,
            discard_frames,
        })
    }

    /// Takes a durable frame into memory, whether it was just written or is being replayed.
    fn apply(&mut self, bytes: &Bytes) -> Result<Unpublished> {
        let frame: Frame<'_> = postcard::from_bytes(bytes)
            .map_err(|cause| Error::damaged(self.files.root.path_of(JOURNAL), cause))?;
        for name in &frame.packs {
            let pack = Pack::open(&self.files.bare.packs, name, self.repository.cache().space())?;
            self.repository.change_layers(|layers| layers.packs.push(Arc::new(pack)));
        }
        self.repository.layers().tables[0].extend(bytes, frame.objects);
        self.events.push(bytes.slice_ref(frame.events));
        self.journalled_bytes += bytes.len() as u64;
        self.journalled_packs += frame.packs.len();
        Ok(Unpublished(self.repository.clone(), frame.refs))
    }
}

impl Unpublished {
    pub fn publish(self) {
        let mut refs = self.0.0.refs.write();
        for (name, target) in self.1 {
            match target {
                Some(id) => refs.insert(name, id),
                None => refs.remove(&name),
            };
        }
    }
}
