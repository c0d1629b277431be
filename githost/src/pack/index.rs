//! Writes version 2 of git's pack index.

use crate::{ObjectId, Result};

#[derive(Debug, Clone, Copy)]
pub struct IndexEntry {
    pub id: ObjectId,
    pub offset: u64,
    pub crc: u32,
}

/// Marks an offset that stands in the table of 64-bit ones.
const LARGE: u32 = 1 << 31;

pub fn encode(mut entries: Vec<IndexEntry>, pack_checksum: &[u8]) -> Result<Vec<u8>> {
    entries.sort_unstable_by_key(|entry| entry.id);
    let mut index = Vec::with_capacity(1100 + 28 * entries.len());
    index.extend_from_slice(b"\xfftOc\0\0\0\x02");
    for byte in 0..=u8::MAX {
        let up_to = entries.partition_point(|entry| entry.id.as_bytes()[0] <= byte);
        index.extend((up_to as u32).to_be_bytes());
    }
    entries.iter().for_each(|entry| index.extend(entry.id.as_bytes()));
    entries.iter().for_each(|entry| index.extend(entry.crc.to_be_bytes()));
    let mut large = Vec::new();
    for entry in &entries {
        let offset = u32::try_from(entry.offset).ok().filter(|offset| *offset < LARGE).unwrap_or_else(|| {
            large.push(entry.offset.to_be_bytes());
            LARGE | (large.len() as u32 - 1)
        });
        index.extend(offset.to_be_bytes());
    }
    index.extend(large.as_flattened());
    index.extend(pack_checksum);
    let mut checksum = sha1dc::Hasher::new();
    checksum.update(&index);
    index.extend(ObjectId::finish(checksum)?.as_bytes());
    Ok(index)
}
