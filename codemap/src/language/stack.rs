//! Room for a parser that recurses without a limit of its own.

use config::limits;

use crate::outline::Flaw;

/// Runs `parse` with the stack that it would need if everything in `text` nested, since brackets in
/// strings can make any count of the real depth come out too low. Pages that it never touches cost nothing.
pub fn with_room<T>(text: &str, frame_bytes: usize, parse: impl FnOnce() -> T) -> Result<T, Flaw> {
    const FRAMES_A_BRACKET: usize = 6;
    let text = text.as_bytes();
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let tokens = text
        .iter()
        .zip(text.iter().skip(1))
        .filter(|(last, next)| **next > b' ' && !(is_letter(**last) && is_letter(**next)));
    let brackets = text.iter().filter(|byte| matches!(byte, b'(' | b'[' | b'{' | b'<')).count();
    let mut depths = text.iter().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(byte))).saturating_sub(b")]}".contains(byte).into());
        Some(*depth)
    });
    if brackets > limits::SYNTAX_DEPTH && depths.any(|depth| depth > limits::SYNTAX_DEPTH) {
        return Err(Flaw::TooDeep);
    }
    let unoptimised = if cfg!(debug_assertions) { 8 } else { 1 };
    let bytes = (64 + tokens.count() + FRAMES_A_BRACKET * brackets) * frame_bytes * unoptimised;
    Ok(stacker::maybe_grow(bytes, bytes, parse))
}
