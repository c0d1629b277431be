//! Receives a pushed pack, and holds its objects apart until they are known to be sound.

mod connectivity;
mod fsck;

use std::ops::ControlFlow;

use config::{Limits, limits};
pub use fsck::{Strictness, entry_fault};

use crate::overlay::NewObject;
use crate::pack::{self, Encoder, Form, IndexEntry, Scanned, Scanner, StagedPack};
use crate::store::{Repository, Temporary};
use crate::{Additions, Error, IdMap, IdSet, ObjectId, Objects, Overlay, Result};

/// The stored objects that a push builds on and does not send. A ref that reached them would let the
/// pusher fetch them, so it must already be able to.
#[derive(Default)]
pub struct Borrowed {
    pub commits: Vec<ObjectId>,
    /// Those not plainly part of one of the commits.
    pub others: IdSet,
}

/// A pack on its way in.
pub struct Receiver {
    repository: Repository,
    limits: Limits,
    scanner: Scanner,
    /// All of a small pack, or the part of a large one that is not yet in `file`.
    buffer: Vec<u8>,
    file: Option<Temporary>,
}

impl Receiver {
    pub fn new(repository: Repository, limits: Limits) -> Self {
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
    /// `first_hidden` names a borrowed object that the pusher may not see, which then counts as missing.
    pub fn finish(
        self,
        tips: &[ObjectId],
        strictness: Strictness,
        first_hidden: impl FnOnce(&Borrowed) -> Result<Option<ObjectId>>,
    ) -> Result<Additions> {
        let Self { repository, limits, scanner, buffer, file } = self;
        let (entries, stored) = (scanner.finish()?, repository.layers());
        let in_memory = if file.is_none() { unpack(&*stored, &buffer, &entries, limits)? } else { None };
        let (additions, bases) = match in_memory {
            Some((objects, bases)) => (Additions { objects, ..Additions::default() }, bases),
            None => {
                let (pack, bases) = stage(&repository, spill(&repository, file, &buffer)?, &entries, limits)?;
                (Additions { packs: vec![pack], ..Additions::default() }, bases)
            }
        };
        let (mut additions, borrowed) =
            connectivity::check(Overlay::with(&*stored, additions), bases, tips, strictness)?;

        let ids: Vec<_> = borrowed.commits.iter().chain(&borrowed.others).copied().collect();
        additions.holds.push(repository.hold(&ids));
        let stored = repository.layers();
        let collected = ids.into_iter().find(|id| stored.place_of(*id).is_none());
        collected
            .map_or_else(|| first_hidden(&borrowed), |id| Ok(Some(id)))?
            .map_or(Ok(additions), |id| Err(connectivity::missing(id)))
    }
}

fn spill(repository: &Repository, file: Option<Temporary>, bytes: &[u8]) -> Result<Temporary> {
    let mut file = file.map_or_else(|| repository.pack_folder().temporary("pack"), Ok)?;
    file.append(bytes)?;
    Ok(file)
}

/// The objects of `pack` and the stored bases of its deltas, unless they are too large for a journal frame.
fn unpack(
    stored: &dyn Objects,
    pack: &[u8],
    entries: &[Scanned],
    limits: Limits,
) -> Result<Option<(IdMap<NewObject>, IdSet)>> {
    let (mut objects, mut bytes) = (IdMap::default(), 0);
    let flow = pack::resolve(pack, entries, stored, limits, |_, id, object| {
        bytes += object.data.len();
        objects.insert(id, NewObject { object: object.clone(), predecessor: None });
        if bytes > limits::JOURNALLED_PUSH_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    // One that the pack also yields was still read from the store, so the pusher has not shown that it has it.
    Ok(flow.continue_value().map(|bases| (objects, bases.into_iter().collect())))
}

/// Indexes the pack in `file`, adding the bases that a thin one leaves out. Also returns those.
fn stage(
    repository: &Repository,
    mut file: Temporary,
    entries: &[Scanned],
    limits: Limits,
) -> Result<(StagedPack, IdSet)> {
    let pack = file.map()?;
    let (mut index, mut ids) = (Vec::with_capacity(entries.len()), IdSet::default());
    let flow = pack::resolve(&pack, entries, repository, limits, |position, id, _| {
        index.push(IndexEntry { id, offset: entries[position].offset, crc: entries[position].crc });
        if ids.insert(id) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let bases = flow.continue_value().filter(|bases| bases.iter().all(|base| !ids.contains(base)));
    let bases =
        bases.ok_or_else(|| Error::invalid("the pack holds one object twice, or as a delta on itself"))?;

    if !bases.is_empty() {
        file = repository.pack_folder().temporary("pack")?;
        let mut encoder = Encoder::new(entries.len() + bases.len())?;
        let mut write_out =
            |encoder: &mut Encoder| encoder.take_chunk().map_or(Ok(()), |chunk| file.append(&chunk));
        for piece in pack[pack::HEADER_LEN..pack.len() - ObjectId::LEN].chunks(limits::PACK_BYTES_IN_MEMORY) {
            encoder.make_room(piece.len()).copy_from_slice(piece);
            write_out(&mut encoder)?;
        }
        for &id in &bases {
            let base = repository.find(id)?.ok_or(Error::Missing(id))?;
            let written = encoder.add(Form::Whole(base.kind), &base.data);
            index.push(IndexEntry { id, offset: written.offset, crc: written.crc });
            write_out(&mut encoder)?;
        }
        file.append(&encoder.finish()?)?;
    }
    Ok((
        StagedPack::new(repository.pack_folder(), file, index, repository.cache().space())?,
        bases.into_iter().collect(),
    ))
}
