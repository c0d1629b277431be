//! The stages that a change passes on its way to trunk: [`admit`], [`review`], [`lanes`],
//! [`inspect`], the [`gate`] and the trunk [`writer`], and after those [`certify`].
//!
//! A stage takes facts and returns what the colony should record. None holds a running colony.

pub mod admit;
mod attributes;
pub mod certify;
mod explain;
mod fence;
pub mod gate;
mod history;
pub mod inspect;
pub mod lanes;
pub mod message;
mod modules;
pub mod recipe;
mod remerge;
mod renames;
pub mod review;
pub mod text;
pub mod upstream;
pub mod writer;

use colony::Reason;
pub use explain::show_patch;
pub use history::{History, Version};

/// Why a stage lets a change go no further.
#[derive(Debug)]
pub enum Stop {
    /// An answer: the change goes back to its agent.
    Returned(Reason),
    /// Broken machinery, or input that is no proposal at all.
    Failed(githost::Error),
}

impl From<githost::Error> for Stop {
    fn from(error: githost::Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::Returned(reason)
    }
}
