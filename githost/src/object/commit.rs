use std::io::Write as _;

use bstr::ByteSlice;
use bytes::Bytes;

use super::take_header;
use crate::{Error, ObjectId, Result};

/// A commit. Only its links must parse: old histories hold all manner of authors and dates.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    data: Bytes,
}

impl Commit {
    pub fn parse(id: ObjectId, data: Bytes) -> Result<Self> {
        let malformed = |line| Error::invalid(format!("commit {id} has no valid {line} line"));
        let mut rest = &data[..];
        let tree =
            take_header(&mut rest, "tree").and_then(ObjectId::from_hex).ok_or_else(|| malformed("tree"))?;
        let mut parents = Vec::new();
        while let Some(parent) = take_header(&mut rest, "parent") {
            parents.push(ObjectId::from_hex(parent).ok_or_else(|| malformed("parent"))?);
        }
        Ok(Self { id, tree, parents, data })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.data
    }

    pub fn author(&self) -> Ident<'_> {
        Ident(self.header("author").unwrap_or_default())
    }

    /// When it was committed, in seconds since 1970; 0 if that cannot be read.
    pub fn time(&self) -> u64 {
        Ident(self.header("committer").unwrap_or_default()).time()
    }

    /// The first line of the header called `name`.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let mut headers = self.data.split_str("\n").take_while(|line| !line.is_empty());
        headers.find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b" "))
    }

    pub fn subject(&self) -> String {
        self.message().lines().next().unwrap_or_default().to_str_lossy().into()
    }

    pub fn message(&self) -> &[u8] {
        self.data.split_once_str("\n\n").map_or(&[], |(_, message)| message)
    }

    /// What `git fsck --strict` would say against this commit.
    pub fn fault(&self) -> Option<&'static str> {
        if self.data.contains(&0) {
            return Some("it holds a NUL byte");
        }
        let mut rest = &self.data[..];
        take_header(&mut rest, "tree");
        while take_header(&mut rest, "parent").is_some() {}
        let mut is_valid = |name| take_header(&mut rest, name).is_some_and(|line| Ident(line).is_valid());
        let both_valid = is_valid("author") && is_valid("committer");
        (!both_valid).then_some("its author or committer is not `Name <email> seconds +zone`")
    }
}

/// Who did something and when, as `Name <email> seconds +zone`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ident<'a>(pub &'a [u8]);

impl<'a> Ident<'a> {
    /// The `Name <email>` part.
    pub fn person(self) -> &'a [u8] {
        &self.0[..self.0.rfind_byte(b'>').map_or(0, |end| end + 1)]
    }

    /// Seconds since 1970; 0 if that cannot be read.
    pub fn time(self) -> u64 {
        let seconds = self.0[self.person().len()..].fields_with(|c| c == ' ').next();
        seconds.and_then(|digits| digits.to_str().ok()?.parse().ok()).unwrap_or(0)
    }

    pub fn is_valid(self) -> bool {
        let parts = || {
            let (name, rest) = self.0.split_once_str(" <")?;
            let (email, date) = rest.split_once_str("> ")?;
            let (seconds, zone) = date.split_once_str(" ")?;
            Some((name, email, seconds.to_str().ok()?, zone))
        };
        parts().is_some_and(|(name, email, seconds, zone)| {
            [name, email].iter().all(|text| text.find_byteset(b"<>\0").is_none())
                && seconds.parse::<i64>().is_ok_and(|number| number >= 0 && number.to_string() == seconds)
                && matches!(zone, [b'+' | b'-', digits @ ..] if digits.len() == 4 && digits.iter().all(u8::is_ascii_digit))
        })
    }
}

/// The bytes of a commit. `headers` follow the committer, and hold one line each.
pub fn write_commit(
    tree: ObjectId,
    parents: &[ObjectId],
    [author, committer]: [Ident<'_>; 2],
    headers: &[(&str, &[u8])],
    message: &[u8],
) -> Vec<u8> {
    let mut data = Vec::with_capacity(640 + message.len());
    let links = [("tree", &tree)].into_iter().chain(parents.iter().map(|parent| ("parent", parent)));
    for (name, id) in links {
        writeln!(data, "{name} {id}").expect("a vector takes any write");
    }
    for (name, value) in [("author", author.0), ("committer", committer.0)].iter().chain(headers) {
        for part in [name.as_bytes(), b" ", value, b"\n"] {
            data.extend_from_slice(part);
        }
    }
    data.push(b'\n');
    data.extend_from_slice(message);
    data
}
