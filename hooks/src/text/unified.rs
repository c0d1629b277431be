use std::fmt::Write as _;
use std::ops::Range;

use super::{hunks, lines};

/// The hunks of a unified diff, with `context` lines around each change.
pub fn unified(before: &[u8], after: &[u8], context: usize) -> String {
    let (before, after) = (lines(before), lines(after));
    let mut out = String::new();
    for group in
        hunks(&before, &after).chunk_by(|left, right| right.before.start - left.before.end <= 2 * context)
    {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (lead, trail) = (first.before.start.min(context), (before.len() - last.before.end).min(context));
        let span = |first: &Range<usize>, last: &Range<usize>| {
            let (start, len) = (first.start - lead, last.end + trail + lead - first.start);
            format!("{},{len}", start + usize::from(len > 0))
        };
        writeln!(out, "@@ -{} +{} @@", span(&first.before, &last.before), span(&first.after, &last.after))
            .expect("a string takes any write");
        let mut shown = first.before.start - lead;
        for hunk in group {
            push_lines(&mut out, ' ', &before[shown..hunk.before.start]);
            push_lines(&mut out, '-', &before[hunk.before.clone()]);
            push_lines(&mut out, '+', &after[hunk.after.clone()]);
            shown = hunk.before.end;
        }
        push_lines(&mut out, ' ', &before[shown..shown + trail]);
    }
    out
}

fn push_lines(out: &mut String, sign: char, lines: &[&[u8]]) {
    for line in lines {
        out.push(sign);
        out.push_str(&String::from_utf8_lossy(line));
        if !line.ends_with(b"\n") {
            out.push_str("\n\\ No newline at end of file\n");
        }
    }
}
