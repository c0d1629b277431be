//! The MCP door: the service's tools over HTTP, over SSH, and over any pair of byte streams, with A2A beside it. It holds
//! no state, so there are no sessions, and nothing is lost when the server restarts.

mod a2a;
mod door;
mod http;
mod ssh;

pub use door::{Backend, INSTRUCTIONS, serve_stream};

pub use ssh::SshCommands;

pub fn routes(service: service::Service) -> axum::Router {
    http::routes(service.clone()).merge(a2a::routes(service))
}
