use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Kind, ObjectId, RefName};

/// All that one sync of a repository's journal makes durable. Stored with `postcard`.
#[derive(Serialize, Deserialize)]
pub(super) struct Frame<'a> {
    /// Packs that were synced on their own.
    pub packs: Vec<String>,
    #[serde(borrow)]
    pub objects: Vec<Record<'a>>,
    pub refs: Vec<(RefName, Option<ObjectId>)>,
    #[serde(serialize_with = "as_bytes")]
    pub events: &'a [u8],
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record<'a> {
    pub id: ObjectId,
    pub kind: Kind,
    /// If set, `data` is a delta on this object, which the same segment holds earlier.
    pub base: Option<ObjectId>,
    #[serde(borrow, serialize_with = "as_bytes")]
    pub data: Cow<'a, [u8]>,
}

pub(super) fn as_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}
