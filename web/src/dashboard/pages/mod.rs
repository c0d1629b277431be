pub mod access;
pub mod account;
pub mod agents;
pub mod code;
pub mod connect;
pub mod home;
pub mod intents;
pub mod landings;
pub mod map;
pub mod overview;
pub mod policy;
pub mod review;
pub mod rules;
pub mod tests;

/// What every page is made with.
mod kit {
    pub use std::sync::Arc;

    pub use colony::text::{counted, line};
    pub use colony::{Problem, Right};
    pub use maud::{Html, html};
    pub use serde::Deserialize;

    pub use crate::dashboard::answer::Answer;
    pub use crate::dashboard::visit::{Blank, Desk, Visit, given, lines, number};
    pub use crate::dashboard::widgets::*;

    pub type Reply = Result<Answer, Problem>;

    pub const PRESETS: [&str; 4] = ["local", "central", "preproduction", "production"];
}
