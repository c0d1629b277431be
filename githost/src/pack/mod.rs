//! Git's pack format: reading, receiving and writing it.

pub mod delta;
mod encode;
mod file;
mod index;
mod resolve;
mod scan;
mod staged;
pub mod zlib;

pub use encode::{Encoder, Written};
pub(crate) use file::{Pack, StoredEntry, StoredForm};
pub(crate) use index::IndexEntry;
pub(crate) use resolve::resolve;
pub(crate) use scan::{Scanned, Scanner};
pub(crate) use staged::StagedPack;

use crate::{Kind, ObjectId};

pub(crate) const HEADER_LEN: usize = 12;
/// How much of a pack is made before it is passed on.
pub(crate) const CHUNK_BYTES: usize = 512 << 10;
pub(crate) const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;

type Header = gix_pack::data::entry::Header;

/// How a pack holds an object.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    Whole(Kind),
    /// A delta on the entry at this earlier offset.
    DeltaOnOffset(u64),
    DeltaOnId(ObjectId),
}

/// The header of one entry of a pack.
#[derive(Debug, Clone, Copy)]
struct EntryHeader {
    form: Form,
    /// Bytes of data once inflated.
    size: u64,
    /// Where the compressed data starts in the pack.
    data_offset: u64,
}

impl EntryHeader {
    /// The longest header: a 64-bit size and an object id.
    const MAX_LEN: usize = 10 + 20;

    /// Reads the header at the start of `bytes`, which stand at `offset` in their pack.
    fn parse(bytes: &[u8], offset: u64) -> Option<Self> {
        let entry = gix_pack::data::Entry::from_bytes(bytes, offset, HASH).ok()?;
        let form = match entry.header {
            Header::Commit => Form::Whole(Kind::Commit),
            Header::Tree => Form::Whole(Kind::Tree),
            Header::Blob => Form::Whole(Kind::Blob),
            Header::Tag => Form::Whole(Kind::Tag),
            Header::OfsDelta { base_distance } => {
                Form::DeltaOnOffset(Header::verified_base_pack_offset(offset, base_distance)?)
            }
            Header::RefDelta { base_id } => Form::DeltaOnId(ObjectId::from_bytes(base_id.as_slice())?),
        };
        Some(Self { form, size: entry.decompressed_size, data_offset: entry.data_offset })
    }

    /// Inflates this entry's data out of the whole of its pack.
    fn inflate(&self, pack: &[u8]) -> Option<Vec<u8>> {
        zlib::inflate(pack.get(usize::try_from(self.data_offset).ok()?..)?, usize::try_from(self.size).ok()?)
    }
}
