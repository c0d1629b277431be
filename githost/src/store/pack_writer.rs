//! Writes stored objects into a new pack, for a client or a checkpoint.

use std::sync::Arc;

use super::layers::{Layers, Place};
use crate::pack::{Encoder, Form, IndexEntry, StoredForm, Written};
use crate::{Error, IdMap, IdSet, ObjectId, Objects, Result};

/// What the reader of a pack can take.
#[derive(Default)]
pub(crate) struct Reader {
    pub takes_offset_deltas: bool,
    /// Objects outside the pack that may be the base of a delta.
    pub has: IdSet,
}

/// Copies each object as it is stored. A delta whose base the reader will lack is sent whole.
pub(crate) struct PackWriter {
    layers: Arc<Layers>,
    reader: Reader,
    /// In the order of writing.
    objects: IdMap<(Place, Option<Written>)>,
    written: usize,
    encoder: Option<Encoder>,
}

impl PackWriter {
    pub fn new(layers: Arc<Layers>, ids: impl IntoIterator<Item = ObjectId>, reader: Reader) -> Result<Self> {
        let places = ids.into_iter().map(|id| Ok((id, layers.place_of(id).ok_or(Error::Missing(id))?)));
        let mut places = places.collect::<Result<Vec<_>>>()?;
        places.sort_unstable_by_key(|(_, place)| *place);
        Self::placed(layers, places, reader)
    }

    /// Writes objects in the order given, which should put bases before their deltas.
    pub fn placed(
        layers: Arc<Layers>,
        places: impl IntoIterator<Item = (ObjectId, Place)>,
        reader: Reader,
    ) -> Result<Self> {
        let mut objects = IdMap::default();
        for (id, place) in places {
            objects.entry(id).or_insert((place, None));
        }
        Ok(Self { encoder: Some(Encoder::new(objects.len())?), layers, reader, objects, written: 0 })
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn is_finished(&self) -> bool {
        self.encoder.is_none()
    }

    /// The next part of the pack.
    pub fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let Some(mut encoder) = self.encoder.take() else { return Ok(Vec::new()) };
        while let Some((&id, &(place, _))) = self.objects.get_index(self.written) {
            self.objects[self.written].1 = Some(self.write(&mut encoder, id, place)?);
            self.written += 1;
            if let Some(chunk) = encoder.take_chunk() {
                self.encoder = Some(encoder);
                return Ok(chunk);
            }
        }
        encoder.finish()
    }

    pub fn into_index_entries(self) -> Vec<IndexEntry> {
        let entry = |(id, (_, written))| {
            Option::map(written, |Written { offset, crc }| IndexEntry { id, offset, crc })
        };
        self.objects.into_iter().filter_map(entry).collect()
    }

    fn write(&self, encoder: &mut Encoder, id: ObjectId, place: Place) -> Result<Written> {
        match place {
            Place::Pack { pack, offset } => {
                let stored = self.layers.packs[pack as usize].stored_at(offset)?;
                if let Some(form) = self.form_of(stored.form) {
                    return Ok(encoder.add_compressed(form, stored.size, stored.stream));
                }
            }
            Place::Table { table, .. } => {
                let (_, stored) = self.layers.tables[table as usize].stored(id).ok_or(Error::Missing(id))?;
                let form =
                    stored.base.map_or(StoredForm::Whole(stored.kind), |base| StoredForm::Delta { base });
                if let Some(form) = self.form_of(form) {
                    return Ok(encoder.add(form, &stored.data));
                }
            }
        }
        let object = self.layers.find(id)?.ok_or(Error::Missing(id))?;
        Ok(encoder.add(Form::Whole(object.kind), &object.data))
    }

    /// How to pass on a stored entry unchanged, if the reader could use it so.
    fn form_of(&self, stored: StoredForm) -> Option<Form> {
        let base = match stored {
            StoredForm::Whole(kind) => return Some(Form::Whole(kind)),
            StoredForm::Delta { base } => base,
        };
        match self.objects.get(&base) {
            Some((_, Some(written))) if self.reader.takes_offset_deltas => {
                Some(Form::DeltaOnOffset(written.offset))
            }
            Some((_, written)) => written.map(|_| Form::DeltaOnId(base)),
            None => self.reader.has.contains(&base).then_some(Form::DeltaOnId(base)),
        }
    }
}
