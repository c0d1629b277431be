//! Turns what the journal holds into a pack, a snapshot and a file of the event log.

use std::sync::Arc;

use bytes::Bytes;
use config::limits;

use super::journal::Discard;
use super::layers::{Layers, Place};
use super::pack_writer::{PackWriter, Reader};
use super::snapshot::Snapshot;
use super::{Files, Refs, Repository};
use crate::pack::{Pack, StagedPack};
use crate::{RefName, Result};

/// A checkpoint that has been cut off from later frames, and may now run beside them.
pub struct Checkpoint {
    pub(super) files: Files,
    pub(super) repository: Repository,
    pub(super) frames: std::ops::Range<u64>,
    /// The objects as of the cut. Their only table is the one to pack.
    pub(super) layers: Arc<Layers>,
    pub(super) refs: Refs,
    pub(super) events: Vec<Bytes>,
    pub(super) discard_frames: Discard,
}

impl Checkpoint {
    /// `state` is the owner's, as of the cut. Until the snapshot is replaced a crash leaves only
    /// files that recovery deletes or a later checkpoint overwrites.
    pub fn run(self, state: &[u8], head: &RefName) -> Result<()> {
        let merged = self.packs_to_merge();
        let is_merged = |pack: &Arc<Pack>| merged.iter().any(|at| Arc::ptr_eq(pack, &self.layers.packs[*at]));
        let new = self.write_pack(&merged)?;
        let kept = self.layers.packs.iter().filter(|pack| !is_merged(pack));
        let packs = kept.chain(&new).map(|pack| pack.name.clone()).collect();

        self.files.events.write(self.frames.start, &self.events)?;
        let snapshot = Snapshot { sequence: self.frames.end, packs, refs: self.refs, state };
        snapshot.write(&self.files.root)?;

        self.repository.change_layers(|layers| {
            layers.tables.truncate(1);
            layers.packs.retain(|pack| !is_merged(pack));
            layers.packs.extend(new);
        });
        self.files.bare.write_refs(&snapshot.refs)?;
        self.files.bare.write_head(head)?;
        self.files.bare.retain_packs(|name| merged.iter().all(|at| self.layers.packs[*at].name != name))?;
        (self.discard_frames)()
    }

    /// The smallest packs, for as long as each is under twice all that is merged before it, so that
    /// sizes grow geometrically and an object is copied only a few times.
    fn packs_to_merge(&self) -> Vec<usize> {
        /// Below this a pack costs more in look-ups than in copying.
        const SMALL_PACK_BYTES: usize = 4 << 20;
        let packs = &self.layers.packs;
        let mut by_size: Vec<_> = (0..packs.len()).collect();
        by_size.sort_by_key(|at| packs[*at].len());
        let (mut total, mut count) = (0, 0);
        for (position, at) in by_size.iter().enumerate() {
            let len = packs[*at].len();
            if total + len > limits::MERGED_PACK_BYTES {
                break;
            }
            if len < SMALL_PACK_BYTES.max(2 * total) {
                count = position + 1;
            }
            total += len;
        }
        by_size.truncate(count);
        by_size.sort_unstable();
        by_size
    }

    fn write_pack(&self, merged: &[usize]) -> Result<Option<Arc<Pack>>> {
        let packed = merged.iter().flat_map(|&at| {
            self.layers.packs[at]
                .entries()
                .map(move |(id, offset)| (id, Place::Pack { pack: at as u32, offset }))
        });
        let recent = self.layers.tables[0].ids().into_iter().enumerate();
        let recent = recent.map(|(position, id)| (id, Place::Table { table: 0, position }));
        let reader = Reader { takes_offset_deltas: true, ..Reader::default() };
        let mut writer = PackWriter::placed(self.layers.clone(), packed.chain(recent), reader)?;
        if writer.len() == 0 {
            return Ok(None);
        }

        let (folder, cache) = (&self.files.bare.packs, self.repository.cache());
        let mut file = folder.temporary("pack")?;
        while !writer.is_finished() {
            file.append(&writer.next_chunk()?)?;
        }
        let staged = StagedPack::new(folder, file, writer.into_index_entries(), cache.space())?;
        let pack = staged.install(folder, &format!("pack-{:020}", self.frames.end), cache.space())?;
        folder.sync()?;
        Ok(Some(Arc::new(pack)))
    }
}
