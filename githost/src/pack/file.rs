use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;

use bytes::Bytes;
use config::limits;

use super::{EntryHeader, Form, HASH, HEADER_LEN, delta, zlib};
use crate::store::{CacheKey, CacheSpace, Folder, OpenFile};
use crate::{Error, Kind, Object, ObjectId, Result};

/// A stored pack and its index.
pub struct Pack {
    /// The files' name, without `.pack` or `.idx`.
    pub name: String,
    path: PathBuf,
    /// For copying many entries. Single objects are read through `file` instead: touching one byte of
    /// a mapping makes its neighbours resident too, and landings would soon have touched them all.
    data: Bytes,
    file: OpenFile,
    index: gix_pack::index::File<Bytes>,
    /// Each entry's offset and its position in the index, in the pack's order.
    by_offset: OnceLock<Vec<(u64, u32)>>,
    cache: CacheSpace,
}

/// An entry as a pack holds it, ready to be copied into another.
pub struct StoredEntry<'a> {
    pub form: StoredForm,
    pub size: u64,
    bytes: Cow<'a, [u8]>,
    header_len: usize,
}

impl StoredEntry<'_> {
    pub fn stream(&self) -> &[u8] {
        &self.bytes[self.header_len..]
    }
}

#[derive(Clone, Copy)]
pub enum StoredForm {
    Whole(Kind),
    Delta { base: ObjectId },
}

impl Pack {
    pub fn open(folder: &Folder, name: &str, cache: CacheSpace) -> Result<Self> {
        let (pack_name, index_name) = (format!("{name}.pack"), format!("{name}.idx"));
        let (data, index) = (folder.map(&pack_name)?, folder.map(&index_name)?);
        let path = folder.path_of(&pack_name);
        let checksum =
            data.last_chunk::<{ ObjectId::LEN }>().filter(|_| data.len() >= HEADER_LEN + ObjectId::LEN);
        let indexed = index.last_chunk::<{ 2 * ObjectId::LEN }>().and_then(|trailer| trailer.first_chunk());
        if checksum.is_none() || checksum != indexed {
            return Err(Error::damaged(path, "it does not match its index"));
        }
        let index = gix_pack::index::File::from_data(index, folder.path_of(&index_name), HASH)
            .map_err(|cause| Error::damaged(folder.path_of(&index_name), cause))?;
        Ok(Self {
            name: name.to_owned(),
            file: folder.open(&pack_name)?,
            path,
            data,
            index,
            by_offset: OnceLock::new(),
            cache,
        })
    }

    pub fn len(&self) -> usize {
        self.data.len()
    }

    /// Ids are spread evenly, so a few guesses touch far less memory than halving does. Halving takes over for ids that were chosen to be close.
    pub fn offset_of(&self, id: ObjectId) -> Option<u64> {
        const GUESSES: u32 = 10;
        let lead = |id: &[u8]| i64::from(u32::from_be_bytes([id[0], id[1], id[2], id[3]]));
        let (count, wanted) = (i64::from(self.index.num_objects()), &id.as_bytes()[..]);
        let steps = |distance: i64| ((i128::from(distance) * i128::from(count)) >> 32) as i64;
        let (mut low, mut high, mut guess, mut tries) = (0, count, steps(lead(wanted)), 0);
        while low < high {
            let at = if tries < GUESSES { guess.clamp(low, high - 1) } else { low.midpoint(high - 1) };
            let found = self.index.oid_at_index(at as u32).as_bytes();
            match (lead(found), found).cmp(&(lead(wanted), wanted)) {
                std::cmp::Ordering::Equal => return Some(self.offset_at(at as u32)),
                std::cmp::Ordering::Less => low = at + 1,
                std::cmp::Ordering::Greater => high = at,
            }
            (guess, tries) = (at + steps(lead(wanted) - lead(found)), tries + 1);
        }
        None
    }

    /// Every object and its offset, in the pack's order.
    pub fn entries(&self) -> impl Iterator<Item = (ObjectId, u64)> {
        self.by_offset().iter().map(|(offset, position)| (self.id_at(*position), *offset))
    }

    pub fn kind_at(&self, mut offset: u64) -> Result<Kind> {
        for _ in 0..=limits::RECEIVED_DELTA_DEPTH {
            match self.link_at(offset)?.1 {
                Link::Whole(kind) => return Ok(kind),
                Link::Delta { base } => offset = base,
            }
        }
        Err(self.damaged_at(offset))
    }

    pub fn size_at(&self, offset: u64) -> Result<u64> {
        /// Holds any header.
        const WINDOW: usize = 48;
        if let Some(object) = self.cache.get(CacheKey::Offset(offset)) {
            return Ok(object.data.len() as u64);
        }
        let header = &mut [0; WINDOW][..self.data.len().saturating_sub(offset as usize).min(WINDOW)];
        self.file.read_at(offset, header)?;
        let size = match self.parse(header, offset)? {
            (header, Link::Whole(_)) => Some(header.size),
            (_, Link::Delta { .. }) => delta::result_size(&self.read_at(offset)?.0).map(|size| size as u64),
        };
        size.ok_or_else(|| self.damaged_at(offset))
    }

    pub fn object_at(&self, mut offset: u64) -> Result<Object> {
        let mut deltas = Vec::new();
        let mut object = loop {
            if let Some(object) = self.cache.get(CacheKey::Offset(offset)) {
                break object;
            }
            match self.read_at(offset)? {
                (data, Link::Whole(kind)) => break self.remember(offset, kind, Some(data))?,
                (delta, Link::Delta { base }) if deltas.len() < self.index.num_objects() as usize => {
                    deltas.push((std::mem::replace(&mut offset, base), delta));
                }
                _ => return Err(self.damaged_at(offset)),
            }
        };
        for (offset, delta) in deltas.into_iter().rev() {
            object = self.remember(offset, object.kind, delta::apply(&object.data, &delta))?;
        }
        Ok(object)
    }

    /// The inflated data of the entry at `offset`.
    fn read_at(&self, offset: u64) -> Result<(Vec<u8>, Link)> {
        /// Holds most entries whole.
        const WINDOW: usize = 2048;
        /// For an entry that is larger, the mapping wastes little.
        const MOST_READ: u64 = 256 << 10;
        let rest = (self.data.len() as u64).saturating_sub(offset);
        let mut bytes = vec![0; rest.min(WINDOW as u64) as usize];
        self.file.read_at(offset, &mut bytes)?;
        let (header, link) = self.parse(&bytes, offset)?;
        let start = (header.data_offset - offset) as usize;
        let usual_end = (header.size.saturating_add(header.size / 64 + 64 + start as u64)).min(rest);
        if (WINDOW as u64..MOST_READ).contains(&usual_end) {
            bytes.resize(usual_end as usize, 0);
            self.file.read_at(offset + WINDOW as u64, &mut bytes[WINDOW..])?;
        }
        let read =
            (usual_end < MOST_READ).then(|| zlib::inflate(&bytes[start..], header.size as usize)).flatten();
        Ok((read.or_else(|| header.inflate(&self.data)).ok_or_else(|| self.damaged_at(offset))?, link))
    }

    /// The entry at `offset`, checked against the index's checksum of it. Borrowing it from the mapping
    /// is quicker, and leaves it resident.
    pub fn stored_at(&self, offset: u64, is_borrowed: bool) -> Result<StoredEntry<'_>> {
        let by_offset = self.by_offset();
        let place = |offset| {
            by_offset.binary_search_by_key(&offset, |entry| entry.0).map_err(|_| self.damaged_at(offset))
        };
        let at = place(offset)?;
        let end = by_offset.get(at + 1).map_or(self.data.len() - ObjectId::LEN, |next| next.0 as usize);
        let mut bytes =
            Cow::Borrowed(self.data.get(offset as usize..end).ok_or_else(|| self.damaged_at(offset))?);
        if !is_borrowed {
            bytes = vec![0; bytes.len()].into();
            self.file.read_at(offset, bytes.to_mut())?;
        }
        if self.index.crc32_at_index(by_offset[at].1) != Some(crc32fast::hash(&bytes)) {
            return Err(self.damaged_at(offset));
        }
        let (header, link) = self.parse(&bytes, offset)?;
        let form = match link {
            Link::Whole(kind) => StoredForm::Whole(kind),
            Link::Delta { base } => StoredForm::Delta { base: self.id_at(by_offset[place(base)?].1) },
        };
        Ok(StoredEntry { form, size: header.size, bytes, header_len: (header.data_offset - offset) as usize })
    }

    fn link_at(&self, offset: u64) -> Result<(EntryHeader, Link)> {
        self.parse(self.data.get(offset as usize..).unwrap_or_default(), offset)
    }

    /// Reads the header at the start of `bytes`, which stand at `offset`.
    fn parse(&self, bytes: &[u8], offset: u64) -> Result<(EntryHeader, Link)> {
        let link = || {
            let header = EntryHeader::parse(bytes, offset)?;
            let link = match header.form {
                Form::Whole(kind) => Link::Whole(kind),
                Form::DeltaOnOffset(base) => Link::Delta { base },
                Form::DeltaOnId(base) => Link::Delta { base: self.offset_of(base)? },
            };
            Some((header, link))
        };
        link().ok_or_else(|| self.damaged_at(offset))
    }

    fn remember(&self, offset: u64, kind: Kind, data: Option<Vec<u8>>) -> Result<Object> {
        let object = Object { kind, data: data.ok_or_else(|| self.damaged_at(offset))?.into() };
        self.cache.insert(CacheKey::Offset(offset), &object);
        Ok(object)
    }

    fn id_at(&self, position: u32) -> ObjectId {
        ObjectId::from_bytes(self.index.oid_at_index(position).as_bytes()).expect("the index holds SHA-1 ids")
    }

    /// One that the index has lost is the pack's end, so that reading there tells of the damage.
    fn offset_at(&self, position: u32) -> u64 {
        self.index.pack_offset_at_index(position).unwrap_or(self.data.len() as u64)
    }

    fn by_offset(&self) -> &[(u64, u32)] {
        self.by_offset.get_or_init(|| {
            let positions = 0..self.index.num_objects();
            let mut entries: Vec<_> = positions.map(|at| (self.offset_at(at), at)).collect();
            entries.sort_unstable();
            entries
        })
    }

    fn damaged_at(&self, offset: u64) -> Error {
        Error::damaged(&self.path, format!("the object at byte {offset} cannot be read"))
    }
}

#[derive(Clone, Copy)]
enum Link {
    Whole(Kind),
    Delta { base: u64 },
}
