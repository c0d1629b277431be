//! Follows one line from a version of a file to an earlier one. Lines count from 0.

use bstr::ByteSlice;
use bytes::Bytes;
use githost::Result;
use gix_imara_diff::{Algorithm, Diff, InternedInput};

#[derive(Debug, PartialEq)]
pub enum Origin {
    Kept(usize),
    Reformatted(usize),
    /// Only its indentation has changed, and no lines around it were broken or joined.
    Indented(usize),
    New,
}

pub fn origin(old: &[u8], new: &[u8], line: usize) -> Origin {
    // Most edits lie wholly before the line or after it, which takes no diff to see.
    let start = line.checked_sub(1).and_then(|before| new.find_iter("\n").nth(before)).map_or(0, |at| at + 1);
    let end = new[start..].find_byte(b'\n').map(|len| start + len + 1);
    if end.is_some_and(|end| old.starts_with(&new[..end])) {
        return Origin::Kept(line);
    } else if let Some(before) =
        old.strip_suffix(&new[start..]).filter(|before| before.is_empty() || before.ends_with(b"\n"))
    {
        return Origin::Kept(before.find_iter("\n").count());
    }

    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let hunks = diff(&old, &new);
    let Some((before, after)) = hunks.iter().find(|(_, after)| after.contains(&line)) else {
        let last = hunks.iter().rfind(|(_, after)| after.end <= line);
        return Origin::Kept(last.map_or(line, |(before, after)| before.end + line - after.end));
    };
    let (old, new, line) = (&old[before.clone()], &new[after.clone()], line - after.start);
    let is_indented = |at: usize| {
        old[at].trim_ascii() == new[line].trim_ascii()
            && old[at].trim_ascii_end() != new[line].trim_ascii_end()
    };
    let (old, new): (Vec<_>, Vec<_>) =
        (old.iter().map(|it| essence(it)).collect(), new.iter().map(|it| essence(it)).collect());
    let same_line = || {
        old.iter()
            .enumerate()
            .filter(|(_, it)| **it == new[line])
            .map(|(at, _)| at)
            .min_by_key(|at| at.abs_diff(line))
    };
    // Where lines have been broken or joined, it is the one in which its first sign stood.
    let rewrapped = || {
        let (offset, mut passed) = (new[..line].concat().len(), 0);
        old.iter().position(|it| {
            passed += it.len();
            passed > offset
        })
    };
    let found = if old.concat() == new.concat() {
        rewrapped().or_else(same_line)
    } else {
        same_line().filter(|_| !new[line].is_empty())
    };
    match found {
        Some(at) if is_indented(at) && (old.len() == new.len() || old.concat() != new.concat()) => {
            Origin::Indented(before.start + at)
        }
        Some(at) => Origin::Reformatted(before.start + at),
        None => Origin::New,
    }
}

/// Where in `source` the line stood, if it is not in `remains` of that any more, and how much has moved along with it.
pub fn moved(
    source: &[u8],
    remains: impl FnOnce() -> Result<Bytes>,
    text: &[u8],
    line: usize,
) -> Result<Option<(usize, usize)>> {
    /// The letters and digits that must have moved together, unless they are all of a file. Git asks as many.
    const TELLING: usize = 20;
    let (old, new): (Vec<_>, Vec<_>) =
        (source.lines().map(<[u8]>::trim_ascii).collect(), text.lines().map(<[u8]>::trim_ascii).collect());
    if !old.contains(&new[line]) {
        return Ok(None);
    }
    let remains = remains()?;
    let removed = diff(&old, &Vec::from_iter(remains.lines().map(<[u8]>::trim_ascii)));
    let weight = |at: usize| {
        let earlier =
            old[..at].iter().rev().zip(new[..line].iter().rev()).take_while(|(left, right)| left == right);
        let later = old[at..].iter().zip(&new[line..]).take_while(|(left, right)| left == right);
        earlier.chain(later).flat_map(|(it, _)| it.iter()).filter(|byte| byte.is_ascii_alphanumeric()).count()
    };
    let places =
        removed.into_iter().flat_map(|(before, _)| before).filter(|at| old[*at] == new[line]).take(100);
    Ok(places.map(|at| (weight(at), at)).max().filter(|(weight, _)| *weight >= TELLING || old == new))
}

/// For each line of `new`, where it stood in `old`.
pub fn kept_lines(old: &[u8], new: &[u8]) -> Vec<Option<usize>> {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let (mut kept, mut passed) = (Vec::with_capacity(new.len()), 0);
    for (before, after) in diff(&old, &new) {
        kept.extend((passed..before.start).map(Some).chain(after.map(|_| None)));
        passed = before.end;
    }
    kept.into_iter().chain((passed..old.len()).map(Some)).collect()
}

/// Each range of `old`, and the range of `new` that replaces it.
fn diff(old: &[&[u8]], new: &[&[u8]]) -> Vec<(std::ops::Range<usize>, std::ops::Range<usize>)> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let widen = |range: std::ops::Range<u32>| range.start as usize..range.end as usize;
    Diff::compute(Algorithm::Myers, &input)
        .hunks()
        .map(|hunk| (widen(hunk.before), widen(hunk.after)))
        .collect()
}

/// Without what formatters change: white space, the kind of quotes, commas and semicolons. Strings keep theirs.
fn essence(line: &[u8]) -> Vec<u8> {
    let mut is_quoted = false;
    let kept = line.iter().filter_map(|&byte| match byte {
        b'\'' | b'"' => {
            is_quoted = !is_quoted;
            Some(b'"')
        }
        b',' | b';' | b' ' | b'\t' | b'\r' if !is_quoted => None,
        other => Some(other),
    });
    kept.collect()
}
