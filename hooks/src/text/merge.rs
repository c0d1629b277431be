//! The three-way merge of one file. It follows git, with two exceptions: an edit that both sides
//! made does not merge, and two different insertions at one place may.

use std::ops::Range;

use notes::MergeRule;

use super::{Hunk, hunks, lines};

/// What to do where the two sides' edits touch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnClash {
    Refuse,
    /// Keep both if both only insert, trunk's first; otherwise refuse.
    JoinInsertions,
    /// Keep both, as `merge=union` asks.
    Union,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Merged {
    pub text: Vec<u8>,
    pub rule: MergeRule,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Clash {
    /// The contested lines of the base, counted from 0.
    pub lines: Range<usize>,
    /// Whether the change does again what trunk has done. Two increments from one read look like
    /// this, and landing them as one would lose an update.
    pub is_repeat: bool,
}

/// A run of lines in a merge.
pub enum Piece<'a> {
    /// At most one side has changed it.
    Clean(Vec<&'a [u8]>),
    Contested {
        at: Range<usize>,
        base: Vec<&'a [u8]>,
        trunk: Vec<&'a [u8]>,
        change: Vec<&'a [u8]>,
        is_repeat: bool,
    },
}

pub fn merge(base: &[u8], trunk: &[u8], change: &[u8], on_clash: OnClash) -> Result<Merged, Clash> {
    let (mut merged, mut rule) = (Vec::new(), MergeRule::Text);
    for piece in pieces(base, trunk, change) {
        match piece {
            Piece::Clean(lines) => merged.extend(lines),
            Piece::Contested { at, trunk, change, is_repeat, .. } => match on_clash {
                OnClash::JoinInsertions if at.is_empty() && !is_repeat => {
                    rule = MergeRule::Insertions;
                    join(&mut merged, &trunk, &change);
                }
                OnClash::Union if !is_repeat => {
                    rule = MergeRule::Union;
                    unite(&mut merged, &trunk, &change);
                }
                _ => return Err(Clash { lines: at, is_repeat }),
            },
        }
    }
    Ok(Merged { text: merged.concat(), rule })
}

pub fn pieces<'a>(base: &'a [u8], trunk: &'a [u8], change: &'a [u8]) -> Vec<Piece<'a>> {
    let base = lines(base);
    let (mut trunk, mut change) = (Side::new(&base, trunk), Side::new(&base, change));
    let (mut pieces, mut copied) = (Vec::new(), 0);
    while let Some(start) = trunk.next_start().into_iter().chain(change.next_start()).min() {
        // A region grows until neither side has another hunk that overlaps or touches it.
        let (mut end, mut by_trunk, mut by_change) = (start, None, None);
        while trunk.take_touching(&mut end, &mut by_trunk) | change.take_touching(&mut end, &mut by_change) {}
        pieces.push(Piece::Clean(base[copied..start].into()));
        copied = end;
        let at = start..end;
        pieces.push(match (trunk.version(&at, by_trunk), change.version(&at, by_change)) {
            (Some(ours), Some(theirs)) => Piece::Contested {
                is_repeat: ours == theirs || (at.is_empty() && repeats(ours, theirs)),
                base: base[at.clone()].into(),
                trunk: ours.into(),
                change: theirs.into(),
                at,
            },
            (ours, theirs) => Piece::Clean(ours.or(theirs).unwrap_or_default().into()),
        });
    }
    pieces.push(Piece::Clean(base[copied..].into()));
    pieces
}

struct Side<'a> {
    lines: Vec<&'a [u8]>,
    /// Last first.
    hunks: Vec<Hunk>,
}

impl<'a> Side<'a> {
    fn new(base: &[&[u8]], text: &'a [u8]) -> Self {
        let lines = lines(text);
        let mut hunks = hunks(base, &lines);
        hunks.reverse();
        Self { lines, hunks }
    }

    fn next_start(&self) -> Option<usize> {
        self.hunks.last().map(|hunk| hunk.before.start)
    }

    /// Takes the next hunk into `taken`, if it starts no later than `end`, which it may push further.
    fn take_touching(&mut self, end: &mut usize, taken: &mut Option<Hunk>) -> bool {
        let Some(hunk) = self.hunks.pop_if(|hunk| hunk.before.start <= *end) else { return false };
        *end = hunk.before.end.max(*end);
        let taken = taken.get_or_insert_with(|| hunk.clone());
        (taken.before.end, taken.after.end) = (hunk.before.end, hunk.after.end);
        true
    }

    /// This side's lines for `region` of the base, if it changed any.
    fn version(&self, region: &Range<usize>, taken: Option<Hunk>) -> Option<&[&'a [u8]]> {
        let Hunk { before, after } = taken?;
        Some(&self.lines[after.start - (before.start - region.start)..after.end + (region.end - before.end)])
    }
}

/// Whether all that one insertion says, the other says too.
fn repeats(ours: &[&[u8]], theirs: &[&[u8]]) -> bool {
    let said = |lines: &[&[u8]]| -> foldhash::HashSet<Vec<u8>> {
        lines.iter().map(|line| line.trim_ascii().to_vec()).filter(|line| !line.is_empty()).collect()
    };
    let (ours, theirs) = (said(ours), said(theirs));
    ours.is_empty() == theirs.is_empty() && (ours.is_subset(&theirs) || theirs.is_subset(&ours))
}

fn join<'a>(merged: &mut Vec<&'a [u8]>, ours: &[&'a [u8]], theirs: &[&'a [u8]]) {
    merged.extend_from_slice(ours);
    if !theirs.is_empty() && ours.last().is_some_and(|line| !line.ends_with(b"\n")) {
        merged.push(if merged[0].ends_with(b"\r\n") { b"\r\n" } else { b"\n" });
    }
    merged.extend_from_slice(theirs);
}

/// Both sides' lines, with those that they start or end with in common only once.
fn unite<'a>(merged: &mut Vec<&'a [u8]>, ours: &[&'a [u8]], theirs: &[&'a [u8]]) {
    let start = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
    let ends = ours[start..].iter().rev().zip(theirs[start..].iter().rev());
    let end = ends.take_while(|(ours, theirs)| ours == theirs).count();
    join(merged, &ours[..ours.len() - end], &theirs[start..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: &str, trunk: &str, change: &str, on_clash: OnClash) -> Result<String, Clash> {
        let merged = merge(base.as_bytes(), trunk.as_bytes(), change.as_bytes(), on_clash)?;
        Ok(String::from_utf8(merged.text).unwrap())
    }

    #[test]
    fn a_repeated_edit_goes_back_even_beside_a_new_one() {
        for on_clash in [OnClash::Refuse, OnClash::JoinInsertions, OnClash::Union] {
            let clash = merged("0\na\nb\n", "1\na\nb\n", "1\na\nc\n", on_clash).unwrap_err();
            assert_eq!(clash, Clash { lines: 0..1, is_repeat: true });
        }
    }

    #[test]
    fn two_insertions_at_one_place_both_land_unless_one_holds_the_other() {
        let join = |trunk, change| merged("a\n", trunk, change, OnClash::JoinInsertions);
        assert_eq!(join("a\nf {\n}\n", "a\ng {\n}\n").unwrap(), "a\nf {\n}\ng {\n}\n");
        assert_eq!(join("a\nb", "a\nc").unwrap(), "a\nb\nc");
        assert!(join("a\nb\n", "a\nb\nc\n").unwrap_err().is_repeat);
        assert!(!merged("a\n", "a\nb\n", "a\nc\n", OnClash::Refuse).unwrap_err().is_repeat);
    }
}
