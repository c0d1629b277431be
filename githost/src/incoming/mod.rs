//! Receives a pushed pack, and holds its objects apart until they are known to be sound.

mod connectivity;
mod fsck;

use std::ops::ControlFlow;

use config::{PushLimits, limits};
pub use fsck::{Strictness, entry_fault};

use crate::overlay::NewObject;
use crate::pack::{self, Encoder, Form, IndexEntry, Scanned, Scanner, StagedPack};
use crate::store::{Repository, Temporary};
use crate::{Additions, Error, IdMap, IdSet, ObjectId, Objects, Overlay, Result};

/// Whether the pusher may build on a stored commit. One that it may not is treated as missing, since
/// a ref that reached it would let the pusher fetch it.
pub type MayUse<'a> = &'a (dyn Fn(ObjectId) -> Result<bool> + Sync);

/// The stored objects on which a thin pack's deltas may be based.
struct Bases<'a>(&'a Repository, MayUse<'a>);

impl Objects for Bases<'_> {
    fn find(&self, id: ObjectId) -> Result<Option<crate::Object>> {
        let found = self.0.find(id)?;
        let is_hidden =
            found.as_ref().is_some_and(|object| object.kind == crate::Kind::Commit) && !self.1(id)?;
        Ok(found.filter(|_| !is_hidden))
    }
}

/// A pack on its way in.
pub struct Receiver {
    repository: Repository,
    limits: PushLimits,
    scanner: Scanner,
    /// All of a small pack, or the part of a large one that is not yet in `file`.
    buffer: Vec<u8>,
    file: Option<Temporary>,
}

impl Receiver {
    pub fn new(repository: Repository, limits: PushLimits) -> Self {
        Self { repository, limits, scanner: Scanner::new(limits), buffer: Vec::new(), file: None }
    }

    pub fn is_complete(&self) -> bool {
        self.scanner.is_complete()
    }

    /// Accepts as much of `bytes` as it can, and says how much. The rest is to be offered again,
    /// with what follows it.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<usize> {
        let len = self.scanner.feed(bytes)?;
        self.buffer.extend_from_slice(&bytes[..len]);
        if self.buffer.len() > limits::PACK_BYTES_IN_MEMORY {
            self.file = Some(spill(&self.repository, self.file.take(), &self.buffer)?);
            self.buffer.clear();
        }
        Ok(len)
    }

    /// The pack's objects, once each is well formed and they and `tips` link to nothing missing.
    pub fn finish(self, tips: &[ObjectId], strictness: Strictness, may_use: MayUse<'_>) -> Result<Additions> {
        let Self { repository, limits, scanner, buffer, file } = self;
        let (entries, mut resent) = (scanner.finish()?, IdSet::default());
        let bases = Bases(&repository, may_use);
        let in_memory =
            if file.is_none() { unpack(&bases, &buffer, &entries, limits, &mut resent)? } else { None };
        let additions = match in_memory {
            Some(objects) => Additions { objects, packs: Vec::new() },
            None => {
                let file = spill(&repository, file, &buffer)?;
                Additions { objects: IdMap::default(), packs: vec![stage(&bases, file, &entries, limits)?] }
            }
        };
        connectivity::check(Overlay::with(&repository, additions), tips, strictness, &|id| {
            Ok(resent.contains(&id) || may_use(id)?)
        })
    }
}

fn spill(repository: &Repository, file: Option<Temporary>, bytes: &[u8]) -> Result<Temporary> {
    let mut file = file.map_or_else(|| repository.pack_folder().temporary("pack"), Ok)?;
    file.append(bytes)?;
    Ok(file)
}

/// The objects of `pack` that the repository lacks, unless they are too large for a journal frame.
/// Adds the others to `resent`.
fn unpack(
    bases: &Bases<'_>,
    pack: &[u8],
    entries: &[Scanned],
    limits: PushLimits,
    resent: &mut IdSet,
) -> Result<Option<IdMap<NewObject>>> {
    let (mut objects, mut bytes) = (IdMap::default(), 0);
    let layers = bases.0.layers();
    let flow = pack::resolve(pack, entries, bases, limits, |_, id, object| {
        if layers.place_of(id).is_some() {
            resent.insert(id);
        } else {
            bytes += object.data.len();
            objects.insert(id, NewObject { object: object.clone(), predecessor: None });
        }
        if bytes > limits::JOURNALLED_PUSH_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(flow.is_continue().then_some(objects))
}

/// Indexes the pack in `file`, adding the bases that a thin one leaves out.
fn stage(
    bases: &Bases<'_>,
    mut file: Temporary,
    entries: &[Scanned],
    limits: PushLimits,
) -> Result<StagedPack> {
    let (repository, pack) = (bases.0, file.map()?);
    let (mut index, mut ids) = (Vec::with_capacity(entries.len()), IdSet::default());
    let flow = pack::resolve(&pack, entries, bases, limits, |position, id, _| {
        index.push(IndexEntry { id, offset: entries[position].offset, crc: entries[position].crc });
        if ids.insert(id) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let mut bases = flow.continue_value().ok_or_else(|| Error::invalid("the pack holds one object twice"))?;
    bases.retain(|base| !ids.contains(base));

    if !bases.is_empty() {
        file = repository.pack_folder().temporary("pack")?;
        let mut encoder = Encoder::new(entries.len() + bases.len())?;
        let mut write_out =
            |encoder: &mut Encoder| encoder.take_chunk().map_or(Ok(()), |chunk| file.append(&chunk));
        for piece in pack[pack::HEADER_LEN..pack.len() - ObjectId::LEN].chunks(limits::PACK_BYTES_IN_MEMORY) {
            encoder.add_verbatim(piece);
            write_out(&mut encoder)?;
        }
        for id in bases {
            let base = repository.find(id)?.ok_or(Error::Missing(id))?;
            let written = encoder.add(Form::Whole(base.kind), &base.data);
            index.push(IndexEntry { id, offset: written.offset, crc: written.crc });
            write_out(&mut encoder)?;
        }
        file.append(&encoder.finish()?)?;
    }
    StagedPack::new(repository.pack_folder(), file, index, repository.cache().space())
}
