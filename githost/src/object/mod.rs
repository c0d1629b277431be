//! Git objects, and the one way of reading them.

mod commit;
mod tag;

use std::fmt;

use bytes::Bytes;
pub use commit::{Commit, Ident, write_commit};
use config::limits;
use serde::{Deserialize, Serialize};
pub use tag::Tag;

use crate::{Error, ObjectId, Result, Tree};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Commit,
    Tree,
    Blob,
    Tag,
}

impl Kind {
    pub fn from_name(name: &[u8]) -> Option<Self> {
        [Self::Commit, Self::Tree, Self::Blob, Self::Tag]
            .into_iter()
            .find(|kind| kind.name().as_bytes() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Commit => "commit",
            Self::Tree => "tree",
            Self::Blob => "blob",
            Self::Tag => "tag",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Object {
    pub kind: Kind,
    pub data: Bytes,
}

/// Anything that holds git objects.
pub trait Objects: Sync {
    fn find(&self, id: ObjectId) -> Result<Option<Object>>;

    /// An object's kind, which a store may know without reading its content.
    fn kind_of(&self, id: ObjectId) -> Result<Option<Kind>> {
        Ok(self.find(id)?.map(|object| object.kind))
    }

    /// An object's length, which a store may know without building it.
    fn size_of(&self, id: ObjectId) -> Result<u64> {
        Ok(self.find(id)?.ok_or(Error::Missing(id))?.data.len() as u64)
    }

    fn read(&self, id: ObjectId, kind: Kind) -> Result<Bytes> {
        let object = self.find(id)?.ok_or(Error::Missing(id))?;
        if object.kind != kind {
            return Err(Error::invalid(format!("{id} is a {}, where a {kind} is needed", object.kind)));
        }
        Ok(object.data)
    }

    fn blob(&self, id: ObjectId) -> Result<Bytes> {
        self.read(id, Kind::Blob)
    }

    fn tree(&self, id: ObjectId) -> Result<Tree> {
        let data = if id == ObjectId::EMPTY_TREE { Bytes::new() } else { self.read(id, Kind::Tree)? };
        Ok(Tree::new(id, data))
    }

    fn commit(&self, id: ObjectId) -> Result<Commit> {
        Commit::parse(id, self.read(id, Kind::Commit)?)
    }

    /// The trees of a commit's first parent and of the commit itself.
    fn trees_around(&self, id: ObjectId) -> Result<(ObjectId, ObjectId)> {
        let commit = self.commit(id)?;
        let parent = commit.parents.first().map(|parent| self.commit(*parent)).transpose()?;
        Ok((parent.map_or(ObjectId::EMPTY_TREE, |parent| parent.tree), commit.tree))
    }

    /// Follows annotated tags from `id`. Returns the tags passed, and what the last one points at.
    fn peel(&self, mut id: ObjectId) -> Result<(Vec<ObjectId>, ObjectId)> {
        let mut tags = Vec::new();
        while self.kind_of(id)? == Some(Kind::Tag) {
            if tags.len() == limits::TAG_DEPTH {
                return Err(Error::invalid(format!("tags are nested over {} deep", limits::TAG_DEPTH)));
            }
            tags.push(id);
            id = Tag::parse(id, &self.read(id, Kind::Tag)?)?.target;
        }
        Ok((tags, id))
    }
}

/// Takes the line `<name> <value>` off the front of `rest`, if that is what stands there.
fn take_header<'a>(rest: &mut &'a [u8], name: &str) -> Option<&'a [u8]> {
    let after_name = rest.strip_prefix(name.as_bytes())?.strip_prefix(b" ")?;
    let (value, after) = bstr::ByteSlice::split_once_str(after_name, "\n")?;
    *rest = after;
    Some(value)
}
