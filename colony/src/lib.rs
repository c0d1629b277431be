//! The rules of a colony, as a state machine: state and facts go in, events come out.
//!
//! Nothing here does I/O, reads a clock or draws unseeded randomness, so the server, recovery and
//! simulations all run the same code.

mod access;
mod event;
mod names;
mod problem;
mod proposal;
mod proposals;
mod state;
pub mod text;
mod trunk;
mod verdict;

pub use access::{Caller, Right, Role};
pub use event::{Event, Landing, Record};
pub use names::{AgentName, ColonyName, IntentId, ProposalId};
pub use problem::{Problem, ProblemKind};
pub use proposal::{Approval, Dated, EditId, Escalation, Patch, Proposal, Purpose, Stage, Submission};
pub use proposals::{Judgement, Undecided};
pub use state::{Colony, Tally};
pub use trunk::{Trunk, TrunkPoint};
pub use verdict::{Code, Outcome, Reason, Verdict};
