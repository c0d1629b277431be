//! The MCP door: the service's tools over HTTP, over SSH, and over any pair of byte streams. It holds
//! no state, so there are no sessions, and nothing is lost when the server restarts.

mod door;
mod http;
mod ssh;

pub use door::{Backend, INSTRUCTIONS, serve_stream};
pub use http::routes;
pub use ssh::SshCommands;
