//! Durable storage for one repository and its owner's events.
//!
//! A [`Transaction`] becomes durable as one frame of the [`Journal`]. Refs and recent objects are
//! served from memory, until a [`Checkpoint`] packs them and lets the frames go.

mod answer;
mod bare;
mod cache;
mod checkpoint;
mod disk;
mod event_log;
mod folder;
mod frame;
mod holds;
mod journal;
mod large_files;
mod layers;
mod pack_writer;
mod recent;
mod repack;
mod repository;
mod served;
mod snapshot;
mod transaction;

use std::path::Path;
use std::sync::Arc;

pub(crate) use answer::Answer;
use bare::Bare;
use bytes::Bytes;
pub use cache::ObjectCache;
pub(crate) use cache::{CacheKey, CacheSpace};
pub use checkpoint::Checkpoint;
pub use disk::{Disk, DiskFile, LocalDisk};
pub use event_log::Archive;
use event_log::EventLog;
pub use folder::{Folder, TEMPORARY};
pub(crate) use folder::{OpenFile, Temporary};
use frame::Frame;
pub use holds::Hold;
pub use journal::{Discard, FileJournal, Journal, Opened};
pub use large_files::{LargeFiles, Oid, Pointer};
pub(crate) use layers::Layers;
pub(crate) use pack_writer::{PackWriter, Reader};
use parking_lot::{Mutex, RwLock};
use recent::Recent;
pub use repack::Repack;
pub use repository::{Refs, Repository, Usage};
pub(crate) use served::{Question, Served};
pub use snapshot::FILE as SNAPSHOT;
use snapshot::Snapshot;
pub use transaction::Transaction;

use crate::pack::Pack;
use crate::{Error, ObjectId, RefName, Result};

pub const JOURNAL: &str = "journal";

/// Whether the file at `path`, from a store's root, is there only for stock git, and is made again on opening.
pub fn is_derived(path: &Path) -> bool {
    path.parent() == Some(Path::new(bare::FOLDER))
}

/// The paths from `root` of the files that a copy of the store there needs, beside a journal. The store may be in use.
pub fn lasting_files(root: &Path) -> std::io::Result<Vec<String>> {
    let (mut folders, mut files) = (vec![String::new()], Vec::new());
    while let Some(folder) = folders.pop() {
        for name in LocalDisk.list(&root.join(&folder))? {
            let path = format!("{folder}{name}");
            if name.starts_with(TEMPORARY) || path == JOURNAL {
                continue;
            } else if root.join(&path).is_dir() {
                folders.push(path + "/");
            } else if !is_derived(Path::new(&path)) {
                files.push(path);
            }
        }
    }
    Ok(files)
}

/// The writing side of a repository. After any error it must be opened again.
pub struct Store {
    files: Files,
    journal: Box<dyn Journal>,
    repository: Repository,
    /// The first frame that no checkpoint has taken.
    checkpointed: u64,
    /// The events of each frame since.
    events: Vec<Bytes>,
    /// What those frames weigh, and the packs that they name.
    journalled_bytes: u64,
    journalled_packs: Vec<Arc<Pack>>,
}

#[derive(Clone)]
struct Files {
    root: Folder,
    bare: Bare,
    events: EventLog,
    /// Locked by whatever replaces the snapshot.
    settled: Arc<Mutex<Settled>>,
}

/// The packs that the snapshot names.
#[derive(Default)]
struct Settled {
    packs: Vec<Arc<Pack>>,
    /// How many of the first a repack is rewriting, and a checkpoint must leave alone.
    reserved: usize,
}

/// Lets a store's files be read while neither a checkpoint nor a repack changes them.
pub struct Stillness(Arc<Mutex<Settled>>);

impl Stillness {
    pub fn during<T>(&self, read: impl FnOnce() -> T) -> T {
        let _settled = self.0.lock();
        read()
    }
}

/// Ref updates that are durable, and that readers do not see yet.
#[must_use]
pub struct Unpublished(Repository, Vec<(RefName, Option<ObjectId>)>);

impl Store {
    /// Opens or creates the store in `root`. Also returns the owner's state as of the last
    /// checkpoint, if there was one; [`Self::events_since_checkpoint`] brings that up to date.
    pub fn open(root: Folder, cache: &ObjectCache) -> Result<(Self, Option<Bytes>)> {
        Self::open_with(root.clone(), cache, None, |from| {
            let (journal, frames) = FileJournal::open(root.subfolder(JOURNAL)?, from)?;
            Ok((Box::new(journal), frames))
        })
    }

    /// As [`Self::open`], with a journal that is kept elsewhere. `earlier` is the same store as it once
    /// was, whose open packs and served clones are still of use.
    pub fn open_with(
        root: Folder,
        cache: &ObjectCache,
        earlier: Option<&Repository>,
        open_journal: impl FnOnce(u64) -> Result<Opened>,
    ) -> Result<(Self, Option<Bytes>)> {
        root.tidy()?;
        let content = root.map_if_present(snapshot::FILE)?;
        let snapshot =
            content.as_ref().map(|content| Snapshot::decode(&root, content)).transpose()?.unwrap_or_default();
        let state = content.as_ref().map(|content| content.slice_ref(snapshot.state));
        let (journal, frames) = open_journal(snapshot.sequence)?;

        let files = Files {
            bare: Bare::open(&root)?,
            events: EventLog(root.subfolder("events")?),
            settled: Arc::default(),
            root,
        };
        files.events.0.tidy()?;
        let open_packs = earlier.map(|earlier| earlier.layers().packs.clone()).unwrap_or_default();
        let packs =
            snapshot.packs.iter().map(|name| match open_packs.iter().find(|pack| pack.name == *name) {
                Some(pack) => Ok(pack.clone()),
                None => Pack::open(&files.bare.packs, name, cache.space()).map(Arc::new),
            });
        let layers = Layers {
            tables: vec![Arc::new(Recent::new(cache.space()))],
            packs: packs.collect::<Result<_>>()?,
        };
        files.settled.lock().packs = layers.packs.clone();
        files.bare.write_refs(&snapshot.refs)?;
        let repository = Repository(Arc::new(repository::Shared {
            layers: RwLock::new(Arc::new(layers)),
            refs: RwLock::new(snapshot.refs),
            pack_folder: files.bare.packs.clone(),
            large_files: LargeFiles::open(&files.bare.root)?,
            learned: earlier
                .map_or_else(|| repository::Learned::new(cache), |earlier| earlier.0.learned.clone()),
            holds: Mutex::default(),
            is_in_doubt: false.into(),
        }));

        let mut store = Self {
            files,
            journal,
            repository,
            checkpointed: snapshot.sequence,
            events: Vec::new(),
            journalled_bytes: 0,
            journalled_packs: Vec::new(),
        };
        store.follow(&frames)?;
        let layers = store.repository.layers();
        store.files.bare.retain_packs(|name| layers.packs.iter().any(|pack| pack.name == name))?;
        Ok((store, state))
    }

    /// Takes in frames that are durable already, as the next ones.
    pub fn follow(&mut self, frames: &[Bytes]) -> Result<()> {
        frames.iter().try_for_each(|frame| self.apply(frame).map(Unpublished::publish))
    }

    /// Gives a journal to a copy of a store's other files, with the frames from a number on that `frames_from` has.
    pub fn complete_copy(root: &Folder, frames_from: impl FnOnce(u64) -> Result<Vec<Bytes>>) -> Result<()> {
        let content = root.map_if_present(snapshot::FILE)?;
        let first = content
            .as_ref()
            .map_or(Ok(0), |content| Snapshot::decode(root, content).map(|snapshot| snapshot.sequence))?;
        let mut journal = FileJournal::create(root.subfolder(JOURNAL)?, first)?;
        (first..).zip(frames_from(first)?).try_for_each(|(sequence, frame)| journal.append(sequence, &frame))
    }

    /// Whether the store in `root` holds frames that no checkpoint has taken.
    pub fn awaits_checkpoint(root: &Folder) -> Result<bool> {
        FileJournal::has_frames(&root.subfolder(JOURNAL)?)
    }

    pub fn root(&self) -> &Folder {
        &self.files.root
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

    pub fn journalled_bytes(&self) -> u64 {
        self.journalled_bytes
    }

    pub fn archive(&self) -> Archive {
        Archive {
            log: self.files.events.clone(),
            checkpointed: self.checkpointed,
            recent: self.events.clone(),
        }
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
        if self.repository.0.is_in_doubt.load(std::sync::atomic::Ordering::SeqCst) {
            let source = std::io::Error::other("a repack has failed");
            return Err(Error::Disk {
                action: "write",
                path: self.files.root.path_of(snapshot::FILE),
                source,
            });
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
        let frame = postcard::serialize_with_flavor(&frame, Vec::with_capacity(capacity))
            .expect("a frame always encodes");
        self.journal.append(sequence, &frame)?;

        let unpublished = self.apply(&frame.into())?;
        table.keep_built(&added.objects);
        Ok(unpublished)
    }

    /// Whether the journal has grown to `bytes`, or names enough packs to slow look-ups.
    pub fn wants_checkpoint(&self, bytes: u64) -> bool {
        const PACKS: usize = 16;
        !self.events.is_empty() && (self.journalled_bytes >= bytes || self.journalled_packs.len() >= PACKS)
    }

    /// Whether the packs beside the largest have grown to half of it and to `bytes`, or are many.
    pub fn wants_repack(&self, bytes: u64) -> bool {
        const PACKS: usize = 32;
        let usage = self.repository.usage();
        let largest = self.repository.layers().packs.iter().map(|pack| pack.len() as u64).max().unwrap_or(0);
        usage.packs >= PACKS || usage.bytes.saturating_sub(largest) >= bytes.max(largest / 2)
    }

    pub fn stillness(&self) -> Stillness {
        Stillness(self.files.settled.clone())
    }

    /// Cuts off the frames so far, of which there must be some. The last checkpoint must have succeeded.
    ///
    /// With `roots` it leads to a [`Repack`], which keeps those objects and what refs and holds reach.
    pub fn start_checkpoint(&mut self, mut roots: Option<Vec<ObjectId>>) -> Result<Checkpoint> {
        let discard_frames = self.journal.cut()?;
        let refs = self.repository.0.refs.read().clone();
        if let Some(roots) = &mut roots {
            roots.extend(refs.values().copied().chain(self.repository.0.holds.lock().start_collecting()));
        }
        let (layers, frames) = (self.repository.layers(), self.checkpointed..self.sequence());
        let table = Arc::new(Recent::new(self.repository.cache().space()));
        self.repository.change_layers(|layers| layers.tables.insert(0, table));
        (self.checkpointed, self.journalled_bytes) = (frames.end, 0);
        Ok(Checkpoint {
            files: self.files.clone(),
            repository: self.repository.clone(),
            refs,
            events: std::mem::take(&mut self.events),
            frames,
            table: layers.tables[0].clone(),
            pushed: std::mem::take(&mut self.journalled_packs),
            roots,
            discard_frames,
        })
    }

    /// Takes a durable frame into memory, whether it was just written or is being replayed.
    fn apply(&mut self, bytes: &Bytes) -> Result<Unpublished> {
        let frame: Frame<'_> = postcard::from_bytes(bytes)
            .map_err(|cause| Error::damaged(self.files.root.path_of(JOURNAL), cause))?;
        for name in &frame.packs {
            let pack = Arc::new(Pack::open(&self.files.bare.packs, name, self.repository.cache().space())?);
            self.repository.change_layers(|layers| layers.packs.push(pack.clone()));
            self.journalled_packs.push(pack);
        }
        self.repository.layers().tables[0].extend(bytes, frame.objects);
        self.events.push(bytes.slice_ref(frame.events));
        self.journalled_bytes += bytes.len() as u64;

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
