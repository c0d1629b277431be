//! Agents that make changes as fast as they can, for measuring a server.

mod author;
mod caller;
mod fetcher;
pub mod project;
mod pusher;

pub use author::{Author, new_file};
pub use caller::ToolCaller;
pub use fetcher::Fetcher;
pub use pusher::Pusher;
