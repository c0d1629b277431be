use bstr::ByteSlice;
use sha2::{Digest, Sha256};

/// The last trailer of a landed commit.
pub const SEAL_TRAILER: &str = "FT-Note";

/// The SHA-256 of a note's bytes, in hex.
pub fn seal(note: &[u8]) -> String {
    const_hex::encode(Sha256::digest(note))
}

/// The seal that ends a commit message, if it has one.
pub fn seal_of(message: &[u8]) -> Option<&[u8]> {
    message.trim_ascii_end().lines().next_back()?.strip_prefix(SEAL_TRAILER.as_bytes())?.strip_prefix(b": ")
}
