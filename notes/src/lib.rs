//! The lineage of a landing: its note, the seal that binds the note to the commit, and the
//! signature over both. Works on any store of git objects.

pub mod census;
mod note;
mod seal;
mod signature;
pub mod tree;
mod verify;
pub mod why;

pub use note::{
    Agent, Alternative, Contest, Decision, Intent, Known, Merge, MergeRule, ModelKnown, Note, Read,
    Revalidation, RevalidationRule, Rule, TestRun, Usage, Write,
};
pub use seal::{SEAL_TRAILER, seal, seal_of};
pub use signature::{BadSigners, Signer, Signers};
pub use verify::{Fault, Finding, Verification, check, verify};

/// The ref that holds the notes.
pub const NOTES_REF: &str = "refs/notes/firetrident";

pub fn notes_ref() -> githost::RefName {
    githost::RefName::parse(NOTES_REF).expect("this is a valid name")
}

/// The trailer that names the commit which was pushed.
pub const HEAD_TRAILER: &str = "FT-Head";
