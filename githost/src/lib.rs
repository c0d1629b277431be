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
pub mod reach;
mod ref_name;
pub mod remote;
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

/// Describes a type to JSON Schema as the plain string that it is written as.
#[macro_export]
macro_rules! schema_as_text {
    ($name:ident) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    };
}

schema_as_text!(ObjectId);
schema_as_text!(RefName);
schema_as_text!(RepoPath);
