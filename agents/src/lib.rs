//! Callers of the service's operations, with no more rights than any other agent.

pub mod builtin;
pub mod crew;
pub mod git;
mod job;
pub mod landed;
pub mod launcher;
pub mod reads;
mod session;
pub mod synthetic;

use colony::Problem;
pub use session::{Door, Session};

/// For `map_err`: says what could not be done, and why.
pub fn cannot<E: std::fmt::Display>(what: impl std::fmt::Display) -> impl FnOnce(E) -> Problem {
    move |cause| Problem::server(format!("cannot {what}: {cause}"))
}
