//! What `ft runner` and a server say to each other. Each request is one [`Ask`] in `postcard`, and its answer is the type named there.

use std::time::Duration;

use githost::store::Pointer;
use githost::{Kind, ObjectId, RepoPath};
use hooks::certify::Obstacle;
use sandbox::Finished;
use serde::{Deserialize, Serialize};

/// Followed by the colony's name. The number changes with anything here.
pub const PATH: &str = "/runner/1/";

/// Names one run on one runner. Nobody else is told it.
pub type Ticket = u128;

#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// `()`, at once.
    Hello,
    /// `Option<Assignment>`, when there is one or after a while.
    Take,
    /// Refused as not found once the run is no longer this runner's.
    About(Ticket, Step),
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// `()`.
    Beat,
    /// `Vec<Sent>`, for one or more of the first. Each is a root of the run, or is named by a tree that was sent for it.
    Objects(Vec<ObjectId>),
    /// `Option<Vec<u8>>`: from this offset on, a piece of a file whose pointer was sent, if the server has that file.
    Piece(Pointer, u64),
    /// `()`.
    Finish(Result<Finished, Obstacle>),
}

/// One run of the command: a [`hooks::certify::Request`] without its objects.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub ticket: Ticket,
    /// The policy's part on tests, in JSON.
    pub policy: String,
    pub module: Option<ObjectId>,
    pub tree: ObjectId,
    pub files: Vec<RepoPath>,
    pub time: Duration,
    pub setup_on: Option<ObjectId>,
    pub is_approved: bool,
    pub setup_has_network: bool,
    /// Changes when a setup that has failed is to be tried again.
    pub forgiven: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Sent(pub Kind, pub Vec<u8>);

impl Assignment {
    /// All that the run reads is reached from these.
    pub fn roots(&self) -> impl Iterator<Item = ObjectId> + use<> {
        [Some(self.tree), self.setup_on, self.module]
            .into_iter()
            .flatten()
            .filter(|id| *id != ObjectId::EMPTY_TREE)
    }
}
