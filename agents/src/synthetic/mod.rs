//! Agents that make changes as fast as they can, for measuring a server.

mod author;
mod caller;
pub mod project;
mod remote;

pub use author::{Author, new_file};
pub use caller::ToolCaller;
pub use remote::Remote;
