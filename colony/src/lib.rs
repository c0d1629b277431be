//! The rules of a colony, as a state machine: state and facts go in, events come out.
//!
//! Nothing here does I/O, reads a clock or draws unseeded randomness, so the server, recovery and
//! simulations all run the same code.

mod access;
mod apply;
mod area;
mod contest;
mod event;
mod field;
mod intents;
mod lessons;
mod members;
mod modules;
mod names;
mod problem;
mod proposal;
mod proposals;
mod pulse;
mod recipe;
mod review;
mod rules;
mod state;
mod stuck;
mod testing;
pub mod text;
mod trunk;
mod upstream;
mod verdict;

pub use access::{Caller, Right, Role};
pub use area::Area;
pub use event::{Event, Landing, Record};
pub use field::{
    ClaimView, Companions, Growth, Mark, MarkKind, MarkView, NeedView, RegionView, Sensed, Trail, replay,
};
pub use intents::{
    Amendment, Declaration, Declared, Draft, Ending, Finished, Intent, IntentStatus, Live, Origin, Past,
    Progress, Report, ReportKind,
};
pub use lessons::Lesson;
pub use members::{Lease, Member, News, Parting, Seen};
pub use modules::{Module, ModuleKind};
pub use names::{AgentName, ColonyName, IntentId, ProposalId, RuleId, RunId};
pub use problem::{ErrorBody, Problem, ProblemKind};
pub use proposal::{Dated, EditId, Patch, Proposal, Purpose, Resolution, Stage, Submission};
pub use proposals::Undecided;
pub use pulse::Pulse;
pub use recipe::{Action, LandedRecipe, Recipe};
pub use review::{
    Approval, Bills, Canary, Charge, Comment, Concern, ConcernKind, Confirmation, Detector, Escalation,
    Expense, Judgement, Layer, Oversight, Probation, Proof, ReviewEvent, Revocation, Sample, Score, Shot,
    Trust, is_drawn,
};
pub use rules::{Audit, Demand, Rule, RuleDraft};
pub use state::{Colony, Tally};
pub use stuck::{Stuck, StuckKind};
pub use testing::{
    CERTIFIED, Culprit, Diagnosis, Failure, OutsideResult, Red, Roster, Run, RunKind, RunResult, TestEvent,
    Testing,
};
pub use trunk::{Trunk, TrunkPoint};
pub use upstream::{Address, Inbound, Join, Link, Publish, UPSTREAM_REF, Upstream, UpstreamEvent};
pub use verdict::{Code, Outcome, Reason, Verdict};
