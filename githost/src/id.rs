use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Kind, Result};

/// Keeps the order of insertion, so that what is built from one is reproducible.
pub type IdMap<T> = indexmap::IndexMap<ObjectId, T, foldhash::fast::RandomState>;
pub type IdSet = indexmap::IndexSet<ObjectId, foldhash::fast::RandomState>;

/// The SHA-1 name of a git object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId([u8; 20]);

impl ObjectId {
    pub const LEN: usize = 20;
    /// What git's protocol writes where there is no object.
    pub const NULL: Self = Self([0; 20]);
    pub const EMPTY_TREE: Self =
        Self(*b"\x4b\x82\x5d\xc6\x42\xcb\x6e\xb9\xa0\x60\xe5\x4b\xf8\xd6\x92\x88\xfb\xee\x49\x04");

    /// Names an object, refusing content that is part of a SHA-1 collision.
    pub fn of(kind: Kind, data: &[u8]) -> Result<Self> {
        let mut hasher = sha1dc::Hasher::new();
        hasher.update(format!("{kind} {}\0", data.len()).as_bytes());
        hasher.update(data);
        Self::finish(hasher)
    }

    pub(crate) fn finish(hasher: sha1dc::Hasher) -> Result<Self> {
        let digest =
            hasher.finalize().map_err(|_| Error::invalid("this content is part of a SHA-1 collision"))?;
        Ok(Self(digest.to_bytes()))
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    pub fn from_hex(hex: &[u8]) -> Option<Self> {
        const_hex::decode_to_array(hex).ok().filter(|_| hex.len() == 2 * Self::LEN).map(Self)
    }

    pub fn as_bytes(&self) -> &[u8; 20] {
        &self.0
    }

    pub fn non_null(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }
}

impl From<[u8; 20]> for ObjectId {
    fn from(bytes: [u8; 20]) -> Self {
        Self(bytes)
    }
}

/// A precision abbreviates: `{id:.10}`.
impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(const_hex::Buffer::<20>::new().format(&self.0))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl FromStr for ObjectId {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Self> {
        Self::from_hex(hex.as_bytes())
            .ok_or_else(|| Error::invalid(format!("{hex:?} is not an object id of 40 hex digits")))
    }
}

impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(const_hex::Buffer::<20>::new().format(&self.0))
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for ObjectId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            Deserialize::deserialize(deserializer).map(Self)
        }
    }
}
