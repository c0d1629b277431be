//! A `<` may open type arguments. The parser tries that first, and reads what follows once more for each
//! that is open, so a long row of them takes quadratic time and memory.

/// Whether that could come to many times the length of `text`. Regular expressions are read as code.
pub fn are_too_tangled(text: &[u8]) -> bool {
    const REREADS: usize = 8;
    let allowance = 10_000 + REREADS * text.len();
    if text.iter().filter(|byte| **byte == b'<').count() * text.len() <= allowance {
        return false;
    }
    // How many are open, now and at each enclosing bracket.
    let (mut open, mut outer, mut reread, mut at) = (0_usize, Vec::new(), 0, 0);
    while let Some(rest @ [byte, ..]) = text.get(at..).filter(|_| reread <= allowance) {
        let (floor, mut len) = (outer.last().copied().unwrap_or(0), 1);
        let past = |end: &[u8]| {
            bstr::ByteSlice::find(&rest[2..], end).map_or(rest.len(), |found| found + 2 + end.len())
        };
        match rest {
            [b'/', b'/', ..] => len = past(b"\n"),
            [b'/', b'*', ..] => len = past(b"*/"),
            [b'"' | b'\'' | b'`', inside @ ..] => len = 2 + string_len(inside, *byte),
            [b'=', b'>', ..] => len = 2,
            [b'<', ..] => open += 1,
            [b'>', ..] => open = open.saturating_sub(1).max(floor),
            [b';' | b'=', ..] => open = floor,
            [b'(' | b'[' | b'{', ..] => outer.push(open),
            [b')' | b']' | b'}', ..] => open = outer.pop().unwrap_or(0),
            _ => {}
        }
        (reread, at) = (reread + open * usize::from(*byte > b' '), at + len);
    }
    reread > allowance
}

fn string_len(inside: &[u8], quote: u8) -> usize {
    let mut is_escaped = false;
    let ends = |byte: &u8| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        is_escaped = *byte == b'\\' && !was_escaped;
        !was_escaped && (*byte == quote || (*byte == b'\n' && quote != b'`'))
    };
    inside.iter().position(ends).unwrap_or(inside.len())
}
