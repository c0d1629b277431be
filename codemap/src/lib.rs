//! What the code in a git tree imports, declares and exports, and what a change to it would break.
//!
//! A language turns one file into an [`Outline`], and says where an import leads. All else is shared:
//! following names, the [`CodeMap`] of who relies on what, and the checks that are built on those.

mod anatomy;
mod cache;
mod compare;
mod guard;
mod impact;
mod imports;
mod language;
mod links;
mod lists;
mod map;
mod outline;
mod rename;
mod respelling;
mod ripple;
mod sameness;
mod trace;
mod view;

pub use anatomy::ListKind;
pub use cache::Outlines;
pub use compare::{Drift, new_duplicate};
pub use guard::{Break, Findings, Harm, Trees};
pub use impact::{Gap, Reach};
pub use imports::{Destination, Import};
pub use language::Dialect;
pub use lists::ListMerge;
pub use map::{CodeMap, Shelf, Totals, Writes, files_of};
pub use outline::{Flaw, Outline};
pub use rename::{Occurrences, Rename, Renamed};
pub use sameness::has_same_code;
pub use view::View;

/// Stored, so it must never change. A collision costs only a needless look.
fn name_hash(name: impl AsRef<[u8]>) -> u32 {
    crc32fast::hash(name.as_ref())
}

/// The line, counted from 1, on which the byte at `offset` stands.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text[..offset.min(text.len())].iter().filter(|byte| **byte == b'\n').count()
}
