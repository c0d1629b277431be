use std::borrow::{Borrow, Cow};
use std::fmt;
use std::sync::Arc;

use bstr::{ByteSlice, ByteVec};
use config::limits;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// A path from the root of a tree: bytes, with `/` between the names. The root itself is empty.
///
/// As text, a path that is not plain UTF-8 stands in double quotes, with backslash escapes.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Arc<[u8]>);

impl RepoPath {
    /// Reads a path as a person or an agent writes it, where `./src/` means `src`.
    pub fn parse(text: &str) -> Result<Self> {
        let bytes = unquote(text);
        let names = bytes.split_str("/").filter(|name| !matches!(*name, b"" | b"."));
        let fault = if text.len() > limits::PATH_BYTES {
            format!("is longer than {} bytes", limits::PATH_BYTES)
        } else if bytes.starts_with(b"/") || names.clone().any(|name| name == b"..") || bytes.contains(&0) {
            "must start at the repository's root and stay inside it".to_owned()
        } else {
            return Ok(Self(bstr::join("/", names).into()));
        };
        Err(Error::invalid(format!("the path {:?} {fault}", text.chars().take(200).collect::<String>())))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, name: &[u8]) -> Self {
        Self(if self.is_root() { name.into() } else { [&self.0, b"/".as_slice(), name].concat().into() })
    }

    pub fn names(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.0.split(|byte| *byte == b'/').filter(|name| !name.is_empty())
    }

    pub fn file_name(&self) -> &[u8] {
        self.0.rsplit_once_str("/").map_or(&self.0, |(_, name)| name)
    }

    /// The folder that holds this path. The root is its own parent.
    pub fn parent(&self) -> Self {
        self.0.rsplit_once_str("/").map_or_else(Self::default, |(folder, _)| Self(folder.into()))
    }

    /// The first `depth` folders above this path.
    pub fn leading_folders(&self, depth: usize) -> Self {
        Self(self.0[..self.0.find_iter("/").take(depth).last().unwrap_or(0)].into())
    }

    /// The rest of this path, if it lies below `folder`.
    pub fn below(&self, folder: &Self) -> Option<&[u8]> {
        let rest = self.0.strip_prefix(&*folder.0)?;
        if folder.is_root() { Some(rest) } else { rest.strip_prefix(b"/") }
    }

    fn text(&self) -> Cow<'_, str> {
        match self.0.to_str() {
            Ok("") => ".".into(),
            Ok(text) if !text.starts_with('"') && !text.contains(char::is_control) => text.into(),
            _ => {
                let escape = |byte: &u8| match byte {
                    b' '..=b'~' if !b"\\\"".contains(byte) => char::from(*byte).to_string(),
                    _ => format!("\\x{byte:02x}"),
                };
                format!("\"{}\"", self.0.iter().map(escape).collect::<String>()).into()
            }
        }
    }
}

fn unquote(text: &str) -> Vec<u8> {
    match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(escaped) => Vec::unescape_bytes(escaped),
        None => text.into(),
    }
}

impl Borrow<[u8]> for RepoPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.text())
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text())
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(if text == "." { Self::default() } else { Self(unquote(&text).into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_being_written_as_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"a\"'\\\n\x1b\xff\xc3\xa9x2 ";
        for _ in 0..5000 {
            let name: Vec<u8> = (0..random.usize(1..6)).map(|_| *random.choice(alphabet).unwrap()).collect();
            let path = RepoPath::default().join(&name);
            assert!(!path.to_string().contains(char::is_control));
            assert_eq!(RepoPath::parse(&path.to_string()).unwrap().as_bytes(), name);
        }
    }

    #[test]
    fn a_typed_path_is_tidied_and_cannot_leave_the_tree() {
        assert_eq!(RepoPath::parse("./src//lib/").unwrap().as_bytes(), b"src/lib");
        assert!(RepoPath::parse(".").unwrap().is_root());
        assert!(RepoPath::parse("a/../../b").is_err() && RepoPath::parse("/etc/hosts").is_err());
    }
}
