//! Turns what the journal holds into a pack, a snapshot and a file of the event log.

use std::sync::Arc;

use bytes::Bytes;
use config::limits;

use super::journal::Discard;
use super::layers::{Layers, Place};
use super::pack_writer::{PackWriter, Reader};
use super::recent::Recent;
use super::snapshot::Snapshot;
use super::{Files, Refs, Repack, Repository};
use crate::pack::Pack;
use crate::{ObjectId, RefName, Result};

/// A checkpoint that has been cut off from later frames, and may now run beside them.
pub struct Checkpoint {
    pub(super) files: Files,
    pub(super) repository: Repository,
    pub(super) frames: std::ops::Range<u64>,
    /// The objects of those frames, and the packs that they name.
    pub(super) table: Arc<Recent>,
    pub(super) pushed: Vec<Arc<Pack>>,
    pub(super) refs: Refs,
    pub(super) events: Vec<Bytes>,
    pub(super) discard_frames: Discard,
    /// What a repack keeps, if one is to follow.
    pub(super) roots: Option<Vec<ObjectId>>,
}

impl Checkpoint {
    /// `state` is the owner's, as of the cut. Until the snapshot is replaced a crash leaves only
    /// files that recovery deletes or a later checkpoint overwrites.
    pub fn run(self, state: &[u8], head: &RefName) -> Result<Option<Repack>> {
        let mut settled = self.files.settled.lock();
        let mut packs = [&settled.packs[..], &self.pushed].concat();
        let merged = packs_to_merge(&packs[settled.reserved.min(packs.len())..]);
        let is_merged = |name: &str| merged.iter().any(|pack| pack.name == name);
        let new = self.write_pack(merged.clone())?;
        packs.retain(|pack| !is_merged(&pack.name));
        packs.extend(new.clone());

        self.files.events.write(self.frames.start, &self.events)?;
        let names = packs.iter().map(|pack| pack.name.clone()).collect();
        let snapshot = Snapshot { sequence: self.frames.end, packs: names, refs: self.refs, state };
        snapshot.write(&self.files.root)?;
        settled.packs = packs.clone();

        self.repository.change_layers(|layers| {
            layers.tables.truncate(1);
            layers.packs.retain(|pack| !is_merged(&pack.name));
            layers.packs.extend(new);
        });
        self.files.bare.write_refs(&snapshot.refs)?;
        self.files.bare.write_head(head)?;
        self.files.bare.retain_packs(|name| !is_merged(name))?;
        (self.discard_frames)()?;
        Ok(self.roots.map(|roots| {
            settled.reserved = packs.len();
            let old = Arc::new(Layers { tables: Vec::new(), packs });
            Repack {
                files: self.files.clone(),
                repository: self.repository,
                roots,
                sequence: self.frames.end,
                old,
            }
        }))
    }

    fn write_pack(&self, merged: Vec<Arc<Pack>>) -> Result<Option<Arc<Pack>>> {
        let layers = Arc::new(Layers { tables: vec![self.table.clone()], packs: merged });
        let packed = (0..).zip(&layers.packs).flat_map(|(pack, file)| {
            file.entries().map(move |(id, offset)| (id, Place::Pack { pack, offset }))
        });
        let recent = self.table.ids().into_iter().enumerate();
        let recent = recent.map(|(position, id)| (id, Place::Table { table: 0, position }));
        let reader = Reader { takes_offset_deltas: true, ..Reader::default() };
        let writer = PackWriter::placed(layers.clone(), packed.chain(recent), reader);

        let (folder, cache) = (&self.files.bare.packs, self.repository.cache());
        let Some(staged) = writer.stage(folder, cache, || Ok(()))? else { return Ok(None) };
        let pack = staged.install(folder, &format!("pack-{:020}", self.frames.end), cache.space())?;
        folder.sync()?;
        Ok(Some(Arc::new(pack)))
    }
}

/// The smallest packs, for as long as each is under twice all that is merged before it, so that
/// sizes grow geometrically and an object is copied only a few times.
fn packs_to_merge(packs: &[Arc<Pack>]) -> Vec<Arc<Pack>> {
    /// Below this a pack costs more in look-ups than in copying.
    const SMALL_PACK_BYTES: usize = 4 << 20;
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
    by_size.into_iter().map(|at| packs[at].clone()).collect()
}
