//! Agents that make changes as fast as they can, for measuring a server.

mod author;
mod pusher;

pub use author::{Author, new_file};
pub use pusher::Pusher;
