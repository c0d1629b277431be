//! A disk in memory that fails on cue, and keeps through a power cut only what it has promised to.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use githost::store::{Disk, DiskFile};
use parking_lot::Mutex;

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// One operation fails, as on a full disk, and the program goes on.
    Error,
    /// That operation and all later ones fail, since the program is dead.
    Death,
}

#[derive(Clone, Copy)]
enum Node {
    Folder,
    File(usize),
}

/// Names that change together or not at all.
type Naming = Vec<(PathBuf, Option<Node>)>;

struct State {
    random: fastrand::Rng,
    operations: usize,
    fault: Option<(usize, Fault)>,
    names: BTreeMap<PathBuf, Node>,
    durable_names: BTreeMap<PathBuf, Node>,
    unsynced_names: Vec<Naming>,
    files: Vec<File>,
}

#[derive(Default)]
struct File {
    content: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
}

enum Edit {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Edit {
    fn apply(&self, content: &mut Vec<u8>) {
        match self {
            Self::Truncate(len) => content.resize(*len, 0),
            Self::Write(offset, bytes) => {
                content.resize(content.len().max(offset + bytes.len()), 0);
                content[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: fastrand::Rng::with_seed(seed),
            operations: 0,
            fault: None,
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            files: Vec::new(),
        })))
    }

    /// How many operations have changed, or tried to change, something.
    pub fn operations(&self) -> usize {
        self.0.lock().operations
    }

    /// Lets `operations` more succeed first.
    pub fn fail_after(&self, operations: usize, fault: Fault) {
        let mut state = self.0.lock();
        state.fault = Some((state.operations + operations, fault));
    }

    /// As when a new process starts: what was written is all still readable, synced or not.
    pub fn restart(&self) {
        self.0.lock().fault = None;
    }

    /// Keeps what was synced, and of the rest whichever sectors and names chance picks.
    pub fn cut_power(&self) {
        const SECTOR: usize = 512;
        let state = &mut *self.0.lock();
        for file in &mut state.files {
            let keeps_one_in = state.random.u8(1..4);
            for edit in std::mem::take(&mut file.unsynced) {
                let pieces = match edit {
                    Edit::Write(offset, bytes) => {
                        let sectors = bytes.chunks(SECTOR).enumerate();
                        sectors
                            .map(|(number, sector)| Edit::Write(offset + number * SECTOR, sector.into()))
                            .collect()
                    }
                    truncation => vec![truncation],
                };
                pieces
                    .iter()
                    .filter(|_| state.random.u8(..keeps_one_in) == 0)
                    .for_each(|piece| piece.apply(&mut file.durable));
            }
            file.content.clone_from(&file.durable);
        }
        for naming in std::mem::take(&mut state.unsynced_names) {
            if state.random.bool() {
                rename(&mut state.durable_names, &naming);
            }
        }
        let kept = state.durable_names.clone();
        state.durable_names.retain(|path, _| {
            path.ancestors().all(|above| above.parent().is_none() || kept.contains_key(above))
        });
        (state.names, state.fault) = (state.durable_names.clone(), None);
    }

    /// The path of the last file whose name ends in `suffix`.
    pub fn find(&self, suffix: &str) -> PathBuf {
        self.0.lock().names.keys().rfind(|path| path.to_string_lossy().ends_with(suffix)).unwrap().clone()
    }

    pub fn flip_byte(&self, path: &Path, offset: usize) {
        let mut state = self.0.lock();
        let number = state.file_at(path).unwrap();
        state.files[number].content[offset] ^= 0x55;
    }
}

fn rename(names: &mut BTreeMap<PathBuf, Node>, naming: &Naming) {
    for (path, node) in naming {
        match node {
            Some(node) => names.insert(path.clone(), *node),
            None => names.remove(path),
        };
    }
}

impl State {
    fn operate(&mut self) -> io::Result<()> {
        self.operations += 1;
        match self.fault {
            Some((at, Fault::Error)) if self.operations == at + 1 => Err(io::ErrorKind::StorageFull.into()),
            Some((at, Fault::Death)) if self.operations > at => Err(io::Error::other("the process has died")),
            _ => Ok(()),
        }
    }

    fn name(&mut self, naming: Naming) -> io::Result<()> {
        self.operate()?;
        rename(&mut self.names, &naming);
        self.unsynced_names.push(naming);
        Ok(())
    }

    fn file_at(&self, path: &Path) -> io::Result<usize> {
        if let Some(Node::File(number)) = self.names.get(path) {
            Ok(*number)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    fn edit(&mut self, number: usize, edit: Edit) {
        edit.apply(&mut self.files[number].content);
        self.files[number].unsynced.push(edit);
    }
}

impl Disk for SimulatedDisk {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        if state.names.contains_key(path) {
            Ok(())
        } else {
            state.name(vec![(path.into(), Some(Node::Folder))])
        }
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        let state = &mut *self.0.lock();
        state.operate()?;
        for naming in state.unsynced_names.extract_if(.., |naming| naming[0].0.parent() == Some(path)) {
            rename(&mut state.durable_names, &naming);
        }
        Ok(())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let state = self.0.lock();
        let inside = state.names.keys().filter(|name| name.parent() == Some(path));
        Ok(inside.map(|name| name.file_name().unwrap().to_string_lossy().into_owned()).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.0.lock();
        if state.file_at(path).is_err() {
            let number = state.files.len();
            state.name(vec![(path.into(), Some(Node::File(number)))])?;
            state.files.push(File::default());
        }
        Ok(Box::new(Handle(self.clone(), state.file_at(path)?)))
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        let state = self.0.lock();
        Ok(state.files[state.file_at(path)?].content.clone().into())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        let number = state.file_at(from)?;
        state.name(vec![(from.into(), None), (to.into(), Some(Node::File(number)))])
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.lock().name(vec![(path.into(), None)])
    }
}

struct Handle(SimulatedDisk, usize);

impl DiskFile for Handle {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(&mut &self.0.0.lock().files[self.1].content[offset as usize..], bytes)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.0.0.lock();
        let outcome = state.operate();
        let written = if outcome.is_ok() { bytes.len() } else { state.random.usize(..=bytes.len()) };
        state.edit(self.1, Edit::Write(offset as usize, bytes[..written].into()));
        outcome
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        let mut state = self.0.0.lock();
        state.operate().map(|()| state.edit(self.1, Edit::Truncate(len as usize)))
    }

    /// Like Linux, forgets after a failure that the data still needs writing.
    fn sync(&mut self) -> io::Result<()> {
        let mut state = self.0.0.lock();
        let outcome = state.operate();
        let file = &mut state.files[self.1];
        let edits = std::mem::take(&mut file.unsynced);
        outcome.map(|()| edits.iter().for_each(|edit| edit.apply(&mut file.durable)))
    }
}
