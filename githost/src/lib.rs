//! A git host: objects, refs, their durable storage, and git's wire protocol over HTTP and SSH.
//!
//! Who may do what, and what a push means, is asked of [`wire::Hooks`].

mod error;
pub mod history;
mod id;
pub mod incoming;
pub mod object;
mod overlay;
pub mod pack;
mod path;
mod ref_name;
pub mod store;
pub mod tree;
pub mod wire;

pub use error::{Error, Result};
pub use id::{IdMap, IdSet, ObjectId};
pub use object::{Commit, Kind, Object, Objects};
pub use overlay::{Additions, Overlay};
pub use path::RepoPath;
pub use ref_name::RefName;
pub use tree::{Entry, Mode, Tree};
