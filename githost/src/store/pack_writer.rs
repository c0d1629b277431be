//! Writes stored objects into a new pack, for a client, a checkpoint or a repack.

use std::sync::Arc;

use config::limits;

use super::layers::{Layers, Place};
use super::recent::Recent;
use super::{Folder, ObjectCache};
use crate::pack::{Encoder, Form, IndexEntry, StagedPack, StoredEntry, StoredForm, Written, delta};
use crate::{Error, IdMap, IdSet, ObjectId, Objects, Result};

/// How far back among an object's versions a base is looked for.
const VERSIONS_TRIED: usize = 16;
/// A packed object above this is cheaper to send as it is than to make a delta for.
const COPIED_WHOLE_BYTES: u64 = 64 << 10;

/// What the reader of a pack can take.
#[derive(Default)]
pub(crate) struct Reader {
    pub takes_offset_deltas: bool,
    /// Objects outside the pack that may be the base of a delta.
    pub had: Vec<Arc<IdSet>>,
    /// Whether the pack is to be stored, so that it pays to look for new deltas and to bound their chains.
    pub is_lasting: bool,
    /// Whether it asks only for what is new, as many others soon will.
    pub is_catching_up: bool,
}

enum Source<'a> {
    Packed(StoredEntry<'a>),
    Recent(&'a Recent, usize),
}

impl Reader {
    fn has(&self, id: &ObjectId) -> bool {
        self.had.iter().any(|ids| ids.contains(id))
    }

    pub fn storage() -> Self {
        Self { takes_offset_deltas: true, is_lasting: true, ..Self::default() }
    }
}

/// Copies each object as it is stored, where the reader can use that. Otherwise it writes a delta on
/// the object's predecessor, or else the object whole.
pub(crate) struct PackWriter {
    layers: Arc<Layers>,
    reader: Reader,
    /// In the order of writing.
    objects: IdMap<(Place, Option<ObjectId>)>,
    /// Of those written so far, where each went and how many deltas deep it is.
    written: Vec<(Written, u8)>,
}

impl PackWriter {
    /// Each object comes with its predecessor.
    pub fn new(layers: Arc<Layers>, objects: IdMap<Option<ObjectId>>, reader: Reader) -> Result<Self> {
        let place =
            |(id, predecessor)| Ok((id, (layers.place_of(id).ok_or(Error::Missing(id))?, predecessor)));
        let mut objects = objects.into_iter().map(place).collect::<Result<IdMap<_>>>()?;
        objects.sort_unstable_by(|_, left, _, right| left.0.cmp(&right.0));
        Ok(Self { layers, reader, objects, written: Vec::new() })
    }

    /// Writes objects in the order given, which should put bases before their deltas.
    pub fn placed(
        layers: Arc<Layers>,
        places: impl IntoIterator<Item = (ObjectId, Place)>,
        reader: Reader,
    ) -> Self {
        let mut objects = IdMap::default();
        for (id, place) in places {
            objects.entry(id).or_insert((place, None));
        }
        Self { layers, reader, objects, written: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> {
        self.objects.keys().copied()
    }

    /// Adds objects until `encoder` has a chunk to give, or all are written.
    pub fn fill(&mut self, encoder: &mut Encoder) -> Result<Option<Vec<u8>>> {
        while let Some((&id, &(place, predecessor))) = self.objects.get_index(self.written.len()) {
            self.written.push(self.write(encoder, id, place, predecessor)?);
            if let Some(chunk) = encoder.take_chunk() {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    /// Writes the whole pack into `folder`, unless it would be empty. Gives up if `go_on` fails.
    pub fn stage(
        mut self,
        folder: &Folder,
        cache: &ObjectCache,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<Option<StagedPack>> {
        if self.objects.is_empty() {
            return Ok(None);
        }
        let (mut file, mut encoder) = (folder.temporary("pack")?, Encoder::new(self.len())?);
        while let Some(chunk) = self.fill(&mut encoder)? {
            go_on()?;
            file.append(&chunk)?;
        }
        file.append(&encoder.finish()?)?;
        let entry = |(id, (Written { offset, crc }, _))| IndexEntry { id, offset, crc };
        let entries = self.objects.into_keys().zip(self.written).map(entry).collect();
        StagedPack::new(folder, file, entries, cache.space()).map(Some)
    }

    fn write(
        &self,
        encoder: &mut Encoder,
        id: ObjectId,
        place: Place,
        predecessor: Option<ObjectId>,
    ) -> Result<(Written, u8)> {
        let fresh_delta = || {
            // In an imported pack later versions come first, so the nearest may not be written yet.
            let earlier = std::iter::successors(predecessor, |id| self.objects.get(id)?.1);
            let mut earlier = earlier.take(if self.reader.is_lasting { 1 } else { VERSIONS_TRIED });
            let Some((base, (form, depth))) = earlier.find_map(|base| Some((base, self.delta_on(base)?)))
            else {
                return Ok(None);
            };
            if self.layers.size_of(id)?.max(self.layers.size_of(base)?) > limits::DELTA_OBJECT_BYTES {
                return Ok(None);
            }
            let pair = self.layers.find(base)?.zip(self.layers.find(id)?);
            let delta = pair.and_then(|(base, object)| delta::encode(&base.data, &object.data));
            Ok::<_, Error>(delta.map(|delta| (form, delta, depth)))
        };
        let (stored, size, source) = match place {
            Place::Pack { pack, offset } => {
                // A pack that is rewritten is read once, and whole.
                let entry = self.layers.packs[pack as usize].stored_at(offset, !self.reader.is_lasting)?;
                (entry.form, entry.size, Source::Packed(entry))
            }
            Place::Table { table, position } => {
                let table = &self.layers.tables[table as usize];
                let recent = table.stored_at(position);
                let form =
                    recent.base.map_or(StoredForm::Whole(recent.kind), |base| StoredForm::Delta { base });
                (form, recent.data.len() as u64, Source::Recent(table, position))
            }
        };
        let is_thin = predecessor.is_some_and(|base| self.reader.has(&base));
        let seeks_deltas = self.reader.is_lasting
            || (is_thin && (size <= COPIED_WHOLE_BYTES || matches!(source, Source::Recent(..))));
        let (copied, tries_delta) = match stored {
            StoredForm::Whole(kind) => (Some((Form::Whole(kind), 0)), seeks_deltas),
            StoredForm::Delta { base } => {
                self.delta_on(base).map_or((None, true), |form| (Some(form), false))
            }
        };
        if tries_delta && let Some((form, delta, depth)) = fresh_delta()? {
            return Ok((encoder.add(form, &delta), depth));
        }
        match (copied, source) {
            (Some((form, depth)), Source::Packed(entry)) => {
                Ok((encoder.add_compressed(form, size, entry.stream()), depth))
            }
            (Some((form, depth)), Source::Recent(table, position)) => {
                let add = |stream: &[u8]| encoder.add_compressed(form, size, stream);
                Ok((table.with_stream(position, self.reader.is_catching_up, add), depth))
            }
            (None, _) => {
                let object = self.layers.find(id)?.ok_or(Error::Missing(id))?;
                Ok((encoder.add_tightly(Form::Whole(object.kind), &object.data), 0))
            }
        }
    }

    /// How to write a delta on `base` and how deep it would be, if the reader could use one.
    fn delta_on(&self, base: ObjectId) -> Option<(Form, u8)> {
        let Some(position) = self.objects.get_index_of(&base) else {
            return self.reader.has(&base).then_some((Form::DeltaOnId(base), 1));
        };
        let is_shallow =
            |(_, depth): &&(Written, u8)| !self.reader.is_lasting || *depth < limits::WRITTEN_DELTA_DEPTH;
        let (written, depth) = self.written.get(position).filter(is_shallow)?;
        let form = if self.reader.takes_offset_deltas {
            Form::DeltaOnOffset(written.offset)
        } else {
            Form::DeltaOnId(base)
        };
        Some((form, depth.saturating_add(1)))
    }
}
