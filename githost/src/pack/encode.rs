use super::{CHUNK_BYTES, Form, HEADER_LEN, Header, zlib};
use crate::{Error, Kind, ObjectId, Result};

/// Writes a pack into a buffer that its user empties now and then.
pub struct Encoder {
    buffer: Vec<u8>,
    /// Bytes already taken out of the buffer.
    taken: u64,
    checksum: sha1dc::Hasher,
    /// The checksum, if it is known beforehand.
    known: Option<ObjectId>,
}

/// Where an entry was written, and the checksum of its bytes.
#[derive(Debug, Clone, Copy)]
pub struct Written {
    pub offset: u64,
    pub crc: u32,
}

impl Encoder {
    pub fn new(objects: usize) -> Result<Self> {
        let count = u32::try_from(objects).map_err(|_| Error::invalid("too many objects for one pack"))?;
        let header: [u8; HEADER_LEN] = gix_pack::data::header::encode(gix_pack::data::Version::V2, count);
        Ok(Self { buffer: header.into(), taken: 0, checksum: sha1dc::Hasher::new(), known: None })
    }

    /// Skips hashing, for a pack that has been made before.
    pub(crate) fn assume_checksum(&mut self, checksum: ObjectId) {
        self.known = Some(checksum);
    }

    /// Where the next entry will stand.
    pub(crate) fn offset(&self) -> u64 {
        self.taken + self.buffer.len() as u64
    }

    /// Room for `len` bytes of entries, exactly as another pack holds them.
    pub(crate) fn make_room(&mut self, len: usize) -> &mut [u8] {
        let start = self.buffer.len();
        self.buffer.resize(start + len, 0);
        &mut self.buffer[start..]
    }

    /// As [`Self::add`], but smaller and slower.
    pub(crate) fn add_tightly(&mut self, form: Form, data: &[u8]) -> Written {
        self.add_entry(form, data.len() as u64, |buffer| zlib::deflate_tightly(data, buffer))
    }

    /// Compresses and adds an object, or a delta.
    pub fn add(&mut self, form: Form, data: &[u8]) -> Written {
        self.add_entry(form, data.len() as u64, |buffer| zlib::deflate(data, buffer))
    }

    /// Adds data that is already compressed, and inflates to `size` bytes.
    pub(crate) fn add_compressed(&mut self, form: Form, size: u64, stream: &[u8]) -> Written {
        self.add_entry(form, size, |buffer| buffer.extend_from_slice(stream))
    }

    fn add_entry(&mut self, form: Form, size: u64, write_data: impl FnOnce(&mut Vec<u8>)) -> Written {
        let start = self.buffer.len();
        let offset = self.offset();
        let header = match form {
            Form::Whole(Kind::Commit) => Header::Commit,
            Form::Whole(Kind::Tree) => Header::Tree,
            Form::Whole(Kind::Blob) => Header::Blob,
            Form::Whole(Kind::Tag) => Header::Tag,
            Form::DeltaOnOffset(base) => Header::OfsDelta { base_distance: offset - base },
            Form::DeltaOnId(base) => Header::RefDelta { base_id: gix_hash::ObjectId::Sha1(*base.as_bytes()) },
        };
        header.write_to(size, &mut self.buffer).expect("a vector takes any write");
        write_data(&mut self.buffer);
        Written { offset, crc: crc32fast::hash(&self.buffer[start..]) }
    }

    /// The next part of the pack, once enough has gathered to be worth sending.
    pub(crate) fn take_chunk(&mut self) -> Option<Vec<u8>> {
        (self.buffer.len() >= CHUNK_BYTES).then(|| {
            self.hash_buffer();
            self.taken += self.buffer.len() as u64;
            std::mem::replace(&mut self.buffer, Vec::with_capacity(CHUNK_BYTES + (CHUNK_BYTES >> 2)))
        })
    }

    /// The rest of the pack, which ends in its checksum.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.hash_buffer();
        let checksum = self.known.map_or_else(|| ObjectId::finish(self.checksum), Ok)?;
        self.buffer.extend_from_slice(checksum.as_bytes());
        Ok(self.buffer)
    }

    fn hash_buffer(&mut self) {
        if self.known.is_none() {
            self.checksum.update(&self.buffer);
        }
    }
}
