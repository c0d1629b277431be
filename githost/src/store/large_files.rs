//! Git LFS objects, a file each, where git-lfs itself keeps them in a bare repository.

use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Folder, Temporary};
use crate::{Error, Kind, ObjectId, Result};

const VERSION_LINE: &str = "version https://git-lfs.github.com/spec/v1";

/// The SHA-256 of a large file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Oid([u8; 32]);

/// What stands in git for a large file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub oid: Oid,
    pub size: u64,
}

impl Pointer {
    /// No pointer is this long.
    pub const MAX_BYTES: u64 = 1024;

    pub fn parse(blob: &[u8]) -> Option<Self> {
        let text = str::from_utf8(blob.strip_prefix(VERSION_LINE.as_bytes())?).ok()?;
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
        Some(Self { oid: value("oid sha256:")?.parse().ok()?, size: value("size ")?.parse().ok()? })
    }

    /// The ids of the blob that git-lfs writes for it, and of that with other line endings.
    pub fn blobs(self) -> Result<Vec<ObjectId>> {
        let spell = |(between, end)| {
            format!("{VERSION_LINE}{between}oid sha256:{}{between}size {}{end}", self.oid, self.size)
        };
        let endings = [("\n", "\n"), ("\n", ""), ("\r\n", "\r\n"), ("\r\n", "")];
        endings.map(spell).iter().map(|text| ObjectId::of(Kind::Blob, text.as_bytes())).collect()
    }
}

#[derive(Clone)]
pub struct LargeFiles(Folder);

/// A large file on its way in. Dropping it leaves no trace.
pub struct Upload {
    file: Temporary,
    digest: Sha256,
}

impl LargeFiles {
    pub fn open(repository: &Folder) -> Result<Self> {
        let folder = repository.subfolder("lfs")?.subfolder("objects")?;
        folder.tidy()?;
        Ok(Self(folder))
    }

    pub fn size_of(&self, oid: Oid) -> Result<Option<u64>> {
        self.0.len_if_present(&oid.path())
    }

    pub fn has(&self, pointer: Pointer) -> Result<bool> {
        Ok(self.size_of(pointer.oid)? == Some(pointer.size))
    }

    /// A file that is here, from byte `from` up to `size`, a piece at a time.
    pub fn read(
        &self,
        Pointer { oid, size }: Pointer,
        from: u64,
    ) -> Result<impl Iterator<Item = Result<Bytes>> + use<>> {
        let file = self.0.open(&oid.path())?;
        Ok((from..size).step_by(crate::pack::CHUNK_BYTES).map(move |offset| {
            let mut piece = vec![0; (size - offset).min(crate::pack::CHUNK_BYTES as u64) as usize];
            file.read_at(offset, &mut piece).map(|()| piece.into())
        }))
    }

    pub fn start_upload(&self) -> Result<Upload> {
        Ok(Upload { file: self.0.temporary("lfs")?, digest: Sha256::new() })
    }

    /// Makes `upload` durable, if it is the file that `oid` names.
    pub fn finish_upload(&self, Upload { mut file, digest }: Upload, oid: Oid) -> Result<()> {
        if digest.finalize()[..] != oid.0 {
            return Err(Error::invalid(format!(
                "what was sent is not the file {oid}; run `git lfs fsck`, and push again"
            )));
        }
        let name = oid.to_string();
        let folder = self.0.subfolder(&name[..2])?.subfolder(&name[2..4])?;
        file.sync()?;
        file.rename(&oid.path())?;
        folder.sync()
    }
}

impl Upload {
    pub fn size(&self) -> u64 {
        self.file.len()
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.digest.update(bytes);
        self.file.append(bytes)
    }
}

impl Oid {
    fn path(self) -> String {
        let name = self.to_string();
        format!("{}/{}/{name}", &name[..2], &name[2..4])
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Self> {
        const_hex::decode_to_array(hex).map(Self).map_err(|_| Error::invalid("an oid is 64 hex digits"))
    }
}

impl TryFrom<String> for Oid {
    type Error = Error;

    fn try_from(hex: String) -> Result<Self> {
        hex.parse()
    }
}

impl From<Oid> for String {
    fn from(oid: Oid) -> Self {
        oid.to_string()
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&const_hex::encode(self.0))
    }
}
