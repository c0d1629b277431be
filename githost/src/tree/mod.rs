//! Reading, comparing and editing trees.

mod diff;
mod edit;
mod finder;

use std::cmp::Ordering;
use std::fmt;

use bytes::Bytes;
pub use diff::{Change, changes, changes_in, differences};
pub use edit::edit;
pub use finder::Finder;
use serde::{Deserialize, Serialize};

use crate::{Error, Kind, ObjectId, Objects, RepoPath, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    File,
    Executable,
    Link,
    /// A commit of another repository, which is never looked up here.
    Submodule,
    Folder,
}

impl Mode {
    /// Reads a mode as git does, which forgives padding and odd permission bits.
    fn from_octal(digits: &[u8]) -> Option<Self> {
        let add_digit =
            |bits: u32, digit: &u8| bits.checked_mul(8)?.checked_add(char::from(*digit).to_digit(8)?);
        let bits = digits.iter().try_fold(0, add_digit)?;
        match bits & 0o170_000 {
            0o100_000 if bits & 0o100 == 0 => Some(Self::File),
            0o100_000 => Some(Self::Executable),
            0o120_000 => Some(Self::Link),
            0o160_000 => Some(Self::Submodule),
            0o040_000 => Some(Self::Folder),
            _ => None,
        }
    }

    fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Submodule => "160000",
            Self::Folder => "40000",
        }
    }

    /// The kind of object that an entry of this mode names in this repository.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::File | Self::Executable | Self::Link => Some(Kind::Blob),
            Self::Folder => Some(Kind::Tree),
            Self::Submodule => None,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.octal())
    }
}

/// What stands at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    pub id: ObjectId,
}

impl Entry {
    pub fn file(id: ObjectId) -> Self {
        Self { mode: Mode::File, id }
    }

    pub fn folder(id: ObjectId) -> Self {
        Self { mode: Mode::Folder, id }
    }

    pub fn is_folder(self) -> bool {
        self.mode == Mode::Folder
    }

    /// Whether this is a regular file, executable or not.
    pub fn is_file(self) -> bool {
        matches!(self.mode, Mode::File | Mode::Executable)
    }
}

/// One entry of a tree, with its name.
#[derive(Debug, Clone, Copy)]
pub struct Child<'a> {
    pub name: &'a [u8],
    pub entry: Entry,
    /// Whether its mode is spelled the way git writes it today.
    pub is_canonical: bool,
}

impl Child<'_> {
    pub(crate) fn order(&self, other: &Child<'_>) -> Ordering {
        order((self.name, self.entry.is_folder()), (other.name, other.entry.is_folder()))
    }
}

/// Git's order of names in a tree, in which a folder sorts as if its name ended in a slash.
fn order((left, left_is_folder): (&[u8], bool), (right, right_is_folder): (&[u8], bool)) -> Ordering {
    // Names are short, so this is quicker than comparing them as slices.
    let shared = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    let next = |name: &[u8], is_folder: bool| name.get(shared).copied().or(is_folder.then_some(b'/'));
    next(left, left_is_folder).cmp(&next(right, right_is_folder))
}

#[derive(Debug, Clone)]
pub struct Tree {
    pub id: ObjectId,
    data: Bytes,
}

impl Tree {
    pub fn new(id: ObjectId, data: Bytes) -> Self {
        Self { id, data }
    }

    pub fn children(&self) -> Children<'_> {
        Children { tree: self.id, rest: &self.data }
    }

    pub fn child(&self, name: &[u8]) -> Result<Option<Entry>> {
        // Ruling a name out this way is many times quicker than reading each entry.
        if !bstr::ByteSlice::contains_str(&*self.data, name) {
            return Ok(None);
        }
        for child in self.children() {
            let child = child?;
            if child.name == name {
                return Ok(Some(child.entry));
            }
        }
        Ok(None)
    }
}

pub struct Children<'a> {
    tree: ObjectId,
    rest: &'a [u8],
}

impl<'a> Children<'a> {
    #[inline]
    fn take_child(&mut self) -> Option<Child<'a>> {
        let (mode, is_canonical, rest) = if let Some(rest) = self.rest.strip_prefix(b"100644 ") {
            (Mode::File, true, rest)
        } else if let Some(rest) = self.rest.strip_prefix(b"40000 ") {
            (Mode::Folder, true, rest)
        } else {
            let (digits, rest) = bstr::ByteSlice::split_once_str(self.rest, " ")?;
            let mode = Mode::from_octal(digits)?;
            (mode, digits == mode.octal().as_bytes(), rest)
        };
        let (name, rest) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
        let (id, rest) = rest[1..].split_first_chunk::<{ ObjectId::LEN }>()?;
        self.rest = rest;
        Some(Child { name, entry: Entry { mode, id: ObjectId::from(*id) }, is_canonical })
    }

    #[cold]
    fn malformed(&mut self) -> Error {
        self.rest = &[];
        Error::invalid(format!("tree {} is malformed", self.tree))
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Result<Child<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.rest.is_empty()).then(|| self.take_child().ok_or_else(|| self.malformed()))
    }
}

/// What stands at `path` in the tree `root`.
pub fn lookup(objects: &dyn Objects, root: ObjectId, path: &RepoPath) -> Result<Option<Entry>> {
    Finder::new(objects).lookup(root, path)
}
