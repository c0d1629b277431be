use crate::{Error, Kind, Result};

/// What a partial clone leaves out, as in `--filter` of `git rev-list`. The default leaves out nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Filter {
    /// Blobs of this size or more.
    blob_bytes: Option<u64>,
    /// Trees and blobs this deep or deeper. A commit's own tree has depth 0.
    depth: Option<u64>,
    /// Whole kinds, a bit each.
    kinds: u8,
}

impl Filter {
    pub fn parse(spec: &str) -> Result<Self> {
        let mut filter = Self::default();
        for part in spec.strip_prefix("combine:").unwrap_or(spec).split('+') {
            filter.add(&percent_encoding::percent_decode_str(part).decode_utf8_lossy()).ok_or_else(|| {
                Error::invalid(
                    "that filter is not served; use blob:none, blob:limit=N, tree:N or object:type=KIND",
                )
            })?;
        }
        Ok(filter)
    }

    fn add(&mut self, part: &str) -> Option<()> {
        let least = |old: Option<u64>, text| size(text).map(|new| Some(old.map_or(new, |old| old.min(new))));
        match part.split_once('=') {
            Some(("blob:limit", bytes)) => self.blob_bytes = least(self.blob_bytes, bytes)?,
            Some(("object:type", kind)) => self.kinds |= !bit(Kind::from_name(kind.as_bytes())?),
            None if part == "blob:none" => self.kinds |= bit(Kind::Blob),
            _ => self.depth = least(self.depth, part.strip_prefix("tree:")?)?,
        }
        Some(())
    }

    pub(super) fn admits(self, kind: Kind, depth: u64) -> bool {
        self.kinds & bit(kind) == 0 && (kind == Kind::Commit || self.reaches(depth))
    }

    pub(super) fn reaches(self, depth: u64) -> bool {
        self.depth.is_none_or(|limit| depth < limit)
    }

    pub(super) fn admits_size(self, size: impl FnOnce() -> Result<u64>) -> Result<bool> {
        self.blob_bytes.map_or(Ok(true), |limit| Ok(size()? < limit))
    }

    pub(super) fn omits_trees(self) -> bool {
        self.depth.is_some() || self.kinds & bit(Kind::Tree) != 0
    }
}

fn bit(kind: Kind) -> u8 {
    1 << kind as u8
}

/// A number, perhaps with git's `k`, `m` or `g`.
fn size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power =
        ["", "k", "m", "g"].iter().position(|unit| unit.eq_ignore_ascii_case(&text[digits.len()..]))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
