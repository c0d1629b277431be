//! Callers of the service's operations, with no more rights than any other agent.

pub mod synthetic;
