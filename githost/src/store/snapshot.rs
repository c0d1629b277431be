//! The file that says where the last checkpoint left off: [`MAGIC`], a CRC-32, and the rest in `postcard`.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::frame::as_bytes;
use super::{Folder, Refs};
use crate::{Error, Result};

const MAGIC: &[u8] = b"FireTrident snapshot 1\n";
pub const FILE: &str = "snapshot";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot<'a> {
    /// The first frame that this does not cover.
    pub sequence: u64,
    pub packs: Vec<String>,
    pub refs: Refs,
    /// The state of the store's owner. Empty before the first checkpoint.
    #[serde(serialize_with = "as_bytes")]
    pub state: &'a [u8],
}

impl<'a> Snapshot<'a> {
    pub fn decode(folder: &Folder, content: &'a Bytes) -> Result<Self> {
        let damaged = |detail| Error::damaged(folder.path_of(FILE), detail);
        let rest =
            content.strip_prefix(MAGIC).ok_or_else(|| damaged("it is not a snapshot of this version"))?;
        let body =
            rest.split_first_chunk().filter(|(crc, body)| u32::from_le_bytes(**crc) == crc32fast::hash(body));
        body.and_then(|(_, body)| postcard::from_bytes(body).ok())
            .ok_or_else(|| damaged("it fails its checksum"))
    }

    pub fn write(&self, folder: &Folder) -> Result<()> {
        let body = postcard::to_vec(self).expect("a snapshot always encodes");
        folder.replace(FILE, &[MAGIC, &crc32fast::hash(&body).to_le_bytes(), &body].concat())
    }
}
