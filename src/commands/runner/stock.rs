//! The objects that a runner has been sent, so that a later run fetches only what has changed.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use colony::Problem;
use githost::store::{Folder, LargeFiles, LocalDisk, Pointer};
use githost::{IdMap, IdSet, Kind, Mode, Object, ObjectId, Objects, Tree};
use parking_lot::RwLock;
use service::dispatch::protocol::{Sent, Step};

use super::line::decode;
use crate::cannot;

/// A tree that is here has all that is below it here too.
pub struct Stock {
    /// Nameless, and only ever added to.
    file: File,
    held: RwLock<Held>,
    pub large_files: LargeFiles,
}

#[derive(Default)]
struct Held {
    places: IdMap<(Kind, u64, usize)>,
    bytes: u64,
    /// After the first fetch, which brought a whole tree.
    first_bytes: Option<u64>,
}

impl Stock {
    pub fn new(folder: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let large_files = LargeFiles::open(&Folder::create(Arc::new(LocalDisk), folder)?)?;
        Ok(Self { file: tempfile::tempfile_in(folder)?, held: RwLock::default(), large_files })
    }

    /// Whether most of it is likely to be of trees that have passed.
    pub fn is_bloated(&self) -> bool {
        const SLACK_BYTES: u64 = 256 << 20;
        let held = self.held.read();
        held.bytes > 2 * held.first_bytes.unwrap_or(0) + SLACK_BYTES
    }

    /// Gets what `roots` reach and this lacks, a level of folders at a time.
    pub fn fetch(
        &self,
        roots: impl Iterator<Item = ObjectId>,
        ask: impl Fn(Step) -> Result<Bytes, Problem>,
    ) -> Result<(), Problem> {
        const IDS_AT_ONCE: usize = 10_000;
        let mut held = self.held.write();
        let mut wanted: IdSet = roots.filter(|id| !held.places.contains_key(id)).collect();
        let mut new = IdMap::default();
        while new.len() < wanted.len() {
            let ids = Vec::from_iter(wanted[new.len()..].iter().take(IDS_AT_ONCE).copied());
            for (id, Sent(kind, data)) in
                ids.iter().copied().zip(decode::<Vec<Sent>>(&ask(Step::Objects(ids.clone()))?)?)
            {
                if ObjectId::of(kind, &data)? != id {
                    return Err(Problem::server(format!("what came as {id} is something else")));
                }
                self.file.write_all_at(&data, held.bytes).map_err(cannot("store a file"))?;
                new.insert(id, (kind, held.bytes, data.len()));
                held.bytes += data.len() as u64;
                if kind == Kind::Tree {
                    for child in Tree::new(id, data.into()).children() {
                        let entry = child?.entry;
                        let is_lacking = entry.mode != Mode::Submodule
                            && entry.id != ObjectId::EMPTY_TREE
                            && !held.places.contains_key(&entry.id);
                        wanted.extend(is_lacking.then_some(entry.id));
                    }
                } else if let Some(pointer) =
                    (data.len() < Pointer::MAX_BYTES as usize).then(|| Pointer::parse(&data)).flatten()
                {
                    self.fetch_large(pointer, &ask)?;
                }
            }
        }
        held.places.extend(new);
        held.first_bytes = held.first_bytes.or(Some(held.bytes));
        Ok(())
    }

    fn fetch_large(
        &self,
        pointer: Pointer,
        ask: impl Fn(Step) -> Result<Bytes, Problem>,
    ) -> Result<(), Problem> {
        if self.large_files.has(pointer)? {
            return Ok(());
        }
        let mut upload = self.large_files.start_upload()?;
        while upload.size() < pointer.size {
            // As on the server, a pointer to nothing stays a pointer.
            let Some(piece) = decode::<Option<Vec<u8>>>(&ask(Step::Piece(pointer, upload.size()))?)? else {
                return Ok(());
            };
            upload.append(&piece)?;
        }
        Ok(self.large_files.finish_upload(upload, pointer.oid)?)
    }
}

impl Objects for Stock {
    fn find(&self, id: ObjectId) -> githost::Result<Option<Object>> {
        let Some((kind, offset, len)) = self.held.read().places.get(&id).copied() else { return Ok(None) };
        let mut data = vec![0; len];
        self.file.read_exact_at(&mut data, offset).map_err(|cause| {
            githost::Error::Unavailable(format!("its runner cannot read a file: {cause}"))
        })?;
        Ok(Some(Object { kind, data: data.into() }))
    }
}
