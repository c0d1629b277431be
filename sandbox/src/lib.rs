//! Runs untrusted code: commands in a Linux [`jail`], and WASI modules in [`wasi`]. Both work on a
//! [`Checkout`], and end within stated bounds.

mod checkout;
pub mod jail;
mod log;
pub mod wasi;

use std::fmt;
use std::time::Duration;

pub use checkout::{Checkout, LargeFile, measure, remove_folder, remove_tracked, sync_file_system};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Bounds {
    pub time: Duration,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// Threads count too.
    pub processes: u32,
    pub output_bytes: u64,
}

/// How untrusted code came to an end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    /// By a signal, or a trap.
    Crashed,
    Exceeded(Bound),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bound {
    Time,
    Memory,
    Disk,
    Processes,
    Output,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finished {
    pub ending: Ending,
    /// The start and the end of all that it printed.
    pub log: Vec<u8>,
    /// The files that it was to leave, or why they cannot be taken.
    pub reports: Result<Vec<Vec<u8>>, String>,
}

/// The code was not run. The text says why, and names no file of the server's.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct Error(pub String);

/// For `map_err`.
fn cannot<E: fmt::Display>(what: impl fmt::Display) -> impl FnOnce(E) -> Error {
    move |cause| Error(format!("cannot {what}: {cause}"))
}
