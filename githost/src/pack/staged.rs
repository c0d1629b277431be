use super::{IndexEntry, Pack, index};
use crate::Result;
use crate::store::{CacheSpace, Folder, Temporary};

/// A synced, readable pack under a temporary name. Unless it is installed, dropping it deletes it.
pub struct StagedPack {
    pub pack: Pack,
    data: Temporary,
    index: Temporary,
}

impl StagedPack {
    /// Indexes and syncs the complete pack in `data`, which is a temporary `.pack` file.
    pub fn new(
        folder: &Folder,
        mut data: Temporary,
        entries: Vec<IndexEntry>,
        cache: CacheSpace,
    ) -> Result<Self> {
        let bytes = data.map()?;
        let mut index = data.sibling("idx")?;
        index.append(&index::encode(entries, &bytes[bytes.len().saturating_sub(crate::ObjectId::LEN)..])?)?;
        data.sync()?;
        index.sync()?;
        Ok(Self { pack: Pack::open(folder, data.stem(), cache)?, data, index })
    }

    /// Gives the files their lasting name, which is durable once their folder is synced.
    pub fn install(self, folder: &Folder, name: &str, cache: CacheSpace) -> Result<Pack> {
        self.data.rename(&format!("{name}.pack"))?;
        self.index.rename(&format!("{name}.idx"))?;
        Pack::open(folder, name, cache)
    }
}
