//! The one integration-test binary.
//!
//! `rules` and `crashes` drive the engine as a library. `end_to_end` drives the `ft` binary with
//! stock git, which is the judge of git behaviour.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod code_map;
mod crashes;
mod end_to_end;
mod merging_like_git;
mod mutations;
mod rules;
mod support;
