//! Follows a pack as it arrives, to find its entries and its end.

use config::{Limits, limits};
use flate2::{Decompress, FlushDecompress, Status};

use super::{EntryHeader, HEADER_LEN};
use crate::{Error, ObjectId, Result};

/// An entry whose data inflates to the size in its header.
pub struct Scanned {
    pub offset: u64,
    pub crc: u32,
    pub(super) header: EntryHeader,
}

pub struct Scanner {
    limits: Limits,
    state: State,
    /// Bytes accepted so far.
    offset: u64,
    expected: usize,
    entries: Vec<Scanned>,
    checksum: sha1dc::Hasher,
    inflater: Decompress,
}

enum State {
    PackHeader,
    EntryHeader,
    EntryData { offset: u64, header: EntryHeader, crc: crc32fast::Hasher },
    Checksum,
    Complete,
}

impl Scanner {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            state: State::PackHeader,
            offset: 0,
            expected: 0,
            entries: Vec::new(),
            checksum: sha1dc::Hasher::new(),
            inflater: Decompress::new(true),
        }
    }

    pub fn is_complete(&self) -> bool {
        matches!(self.state, State::Complete)
    }

    /// Accepts as much of `bytes` as it can, and says how much. The rest is to be offered again,
    /// with what follows it.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<usize> {
        let mut rest = bytes;
        while let Some(len) = self.step(rest)? {
            self.checksum.update(&rest[..len]);
            self.offset += len as u64;
            rest = &rest[len..];
            if self.offset > self.limits.max_pack_bytes {
                let limit = self.limits.max_pack_bytes;
                return Err(Error::invalid(format!(
                    "the pack is larger than limits.max_pack_bytes ({limit} bytes); push less at a time"
                )));
            }
        }
        Ok(bytes.len() - rest.len())
    }

    pub fn finish(self) -> Result<Vec<Scanned>> {
        if !self.is_complete() {
            let (offset, got, expected) = (self.offset, self.entries.len(), self.expected);
            return Err(Error::invalid(format!(
                "the pack is truncated after {offset} bytes and {got} of {expected} objects; push again"
            )));
        }
        Ok(self.entries)
    }

    /// Reads one piece from the start of `bytes`. `None` asks for more bytes.
    fn step(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        match &mut self.state {
            State::PackHeader => {
                let Some(header) = bytes.first_chunk::<HEADER_LEN>() else { return Ok(None) };
                let (_, count) = gix_pack::data::header::decode(header)
                    .map_err(|_| malformed("it does not start with a pack header"))?;
                if count > limits::PACK_OBJECTS {
                    let limit = limits::PACK_OBJECTS;
                    return Err(Error::invalid(format!(
                        "the pack has over {limit} objects; push less at a time"
                    )));
                }
                self.expected = count as usize;
                self.state = self.between_entries();
                Ok(Some(HEADER_LEN))
            }
            State::EntryHeader => {
                let Some(header) = EntryHeader::parse(bytes, self.offset) else {
                    let is_cut_short = bytes.len() < EntryHeader::MAX_LEN;
                    return if is_cut_short {
                        Ok(None)
                    } else {
                        Err(malformed("an object has no valid header"))
                    };
                };
                check_object_size(header.size, self.limits)?;
                let len = (header.data_offset - self.offset) as usize;
                let mut crc = crc32fast::Hasher::new();
                crc.update(&bytes[..len]);
                self.inflater.reset(true);
                self.state = State::EntryData { offset: self.offset, header, crc };
                Ok(Some(len))
            }
            State::EntryData { offset, header, crc } => {
                let before = (self.inflater.total_in(), self.inflater.total_out());
                let status = self
                    .inflater
                    .decompress(bytes, &mut [0; 16 << 10], FlushDecompress::None)
                    .map_err(|_| malformed("an object cannot be inflated"))?;
                let (read, size) = (self.inflater.total_in(), self.inflater.total_out());
                let len = (read - before.0) as usize;
                crc.update(&bytes[..len]);
                let has_ended = status == Status::StreamEnd;
                if size > header.size || (has_ended && size < header.size) {
                    return Err(malformed("an object is not the size that it declares"));
                }
                if has_ended {
                    self.entries.push(Scanned {
                        offset: *offset,
                        crc: crc.clone().finalize(),
                        header: *header,
                    });
                    self.state = self.between_entries();
                }
                Ok((has_ended || (read, size) != before).then_some(len))
            }
            State::Checksum => {
                let Some(stated) = bytes.first_chunk() else { return Ok(None) };
                if ObjectId::finish(std::mem::take(&mut self.checksum))? != ObjectId::from(*stated) {
                    return Err(malformed("its checksum does not match"));
                }
                self.state = State::Complete;
                Ok(Some(ObjectId::LEN))
            }
            State::Complete => Ok(None),
        }
    }

    fn between_entries(&self) -> State {
        if self.entries.len() < self.expected { State::EntryHeader } else { State::Checksum }
    }
}

pub(super) fn check_object_size(size: u64, limits: Limits) -> Result<()> {
    let limit = limits.max_object_bytes;
    if size > limit {
        return Err(Error::invalid(format!(
            "an object of {size} bytes is larger than limits.max_object_bytes ({limit} bytes); \
             take that file out of the commits"
        )));
    }
    Ok(())
}

pub(super) fn malformed(cause: &str) -> Error {
    Error::invalid(format!("the pack is malformed: {cause}; run `git fsck`, then push again"))
}
