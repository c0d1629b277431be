//! Files as lines: comparing, merging and showing them.

mod merge;
mod unified;

use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;
use config::limits;
use githost::{Entry, Objects, Result};
use gix_imara_diff::{Algorithm, Diff, InternedInput};
pub use merge::{Clash, Merged, OnClash, merge};
pub(crate) use merge::{Piece, pieces};
pub use unified::unified;

/// The content of a regular file that can be treated line by line. A missing file is empty.
pub fn content(objects: &dyn Objects, entry: Option<Entry>) -> Result<Option<Bytes>> {
    /// How far into a file git looks for a NUL.
    const SNIFFED_BYTES: usize = 8000;
    let data = match entry {
        None => Bytes::new(),
        Some(entry) if entry.is_file() && objects.size_of(entry.id)? <= limits::TEXT_FILE_BYTES as u64 => {
            objects.blob(entry.id)?
        }
        Some(_) => return Ok(None),
    };
    let is_text = !data[..data.len().min(SNIFFED_BYTES)].contains(&0);
    Ok(is_text.then_some(data))
}

/// The lines of `text`, with their endings.
pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

/// The two without the lines that they share at the start and at the end, but for `context` of those.
pub(crate) fn differing<'a>(old: &'a [u8], new: &'a [u8], context: usize) -> [&'a [u8]; 2] {
    let same_start = old.iter().zip(new).take_while(|(left, right)| left == right).count();
    let start = old[..same_start].rfind_iter("\n").nth(context).map_or(0, |at| at + 1);
    let [old_rest, new_rest] = [old, new].map(|text| text[same_start..].iter().rev());
    let same_end = old_rest.zip(new_rest).take_while(|(left, right)| left == right).count();
    let end = old[old.len() - same_end..].find_iter("\n").nth(context).map_or(0, |at| same_end - at - 1);
    [old, new].map(|text| &text[start..text.len() - end])
}

/// Lines of one version, and the lines that replace them in another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

pub fn hunks(before: &[&[u8]], after: &[&[u8]]) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    input.reserve(before.len() as u32, after.len() as u32);
    input.update_before(before.iter().copied());
    input.update_after(after.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Hunk { before: widen(hunk.before), after: widen(hunk.after) }).collect()
}
