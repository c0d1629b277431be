//! What the git host asks of whatever runs it.

use config::Limits;
use russh::keys::PublicKey;

use super::Relay;
use crate::incoming::Strictness;
use crate::store::{Refs, Repository};
use crate::{Additions, ObjectId, RefName};

pub trait Hooks: Clone + Send + Sync + 'static {
    type Session: Session;

    /// Learns what other servers of the same repositories have done by now. Called before an SSH key is
    /// judged, and before each command; whoever mounts the HTTP routes sees to those.
    fn refresh(&self) -> impl Future<Output = Result<(), Denied>> + Send;

    /// The way for a push over SSH, if another server must take it.
    fn relay(&self, name: &str, credential: &Credential) -> Option<Relay>;

    /// Whether this SSH key opens anything at all.
    fn knows_key(&self, key: &PublicKey) -> bool;

    /// Where clients find the server over HTTP.
    fn url(&self) -> &str;

    /// Whether that address was configured, and so holds whichever one a client has used.
    fn has_public_url(&self) -> bool;

    /// Lets a client fetch from or push to the repository called `name`.
    fn open(
        &self,
        name: &str,
        credential: Credential,
        direction: Direction,
    ) -> impl Future<Output = Result<Self::Session, Denied>> + Send;
}

/// One client's access to one repository.
pub trait Session: Send + Sync + 'static {
    fn repository(&self) -> &Repository;

    /// The branch that `HEAD` names, which may be unborn.
    fn head(&self) -> RefName;

    /// The refs that this client may see. It gets no object that they do not reach.
    fn visible_refs(&self) -> Refs;

    fn sees_all_refs(&self) -> bool;

    /// Refs that only move forward, and that every client may see.
    fn lasting_refs(&self) -> Vec<RefName>;

    /// A quick way to know that [`Self::head`] reaches `commit`. It may miss some.
    fn is_on_head(&self, commit: ObjectId) -> bool;

    /// Hears that the client is being sent these objects and their history.
    fn serving(&self, wants: &[ObjectId]);

    /// A token that gives this client the same access over HTTP, for a while.
    fn lfs_token(&self) -> String;

    fn push_offer(&self) -> PushOffer;

    fn push_rules(&self) -> (Limits, Strictness);

    /// Whether this client may build on a stored commit that its visible refs do not reach. It must
    /// say yes quickly for those that are usual bases, since the other way to tell is a walk.
    fn vouches_for(&self, commit: ObjectId) -> bool;

    /// Decides a push. Its objects are well formed and complete, and nothing of it is stored yet.
    fn push(&self, push: Push) -> impl Future<Output = PushReport> + Send;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Fetch,
    Push,
}

impl Direction {
    pub(super) fn from_service(service: &str) -> Option<Self> {
        [Self::Fetch, Self::Push].into_iter().find(|direction| direction.service() == service)
    }

    pub(super) fn service(self) -> &'static str {
        match self {
            Self::Fetch => "git-upload-pack",
            Self::Push => "git-receive-pack",
        }
    }
}

#[derive(Clone)]
pub enum Credential {
    None,
    Token(String),
    Key(Box<PublicKey>),
}

/// Why a client is kept out, in words for its user.
#[derive(Debug)]
pub enum Denied {
    Unauthenticated(String),
    Forbidden(String),
    NotFound(String),
    Unavailable(String),
}

impl Denied {
    pub(super) fn message(&self) -> &str {
        let (Self::Unauthenticated(text)
        | Self::Forbidden(text)
        | Self::NotFound(text)
        | Self::Unavailable(text)) = self;
        text
    }
}

/// What a client is told before it pushes.
pub struct PushOffer {
    /// Git holds an update of one of these to the fast-forward rule before it sends anything.
    pub refs: Refs,
    /// Further commits that the server has, whose history the client need not send.
    pub haves: Vec<ObjectId>,
}

pub struct Push {
    pub updates: Vec<RefUpdate>,
    pub options: Vec<String>,
    /// Whether all updates must happen, or none.
    pub is_atomic: bool,
    pub objects: Additions,
}

#[derive(Debug, Clone)]
pub struct RefUpdate {
    pub name: RefName,
    /// What the client believes the ref to be.
    pub old: Option<ObjectId>,
    pub new: Option<ObjectId>,
}

pub struct PushReport {
    /// One for each update, in order.
    pub results: Vec<RefResult>,
    /// Shown to the client's user.
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RefResult {
    Updated,
    /// The pushed commits are now part of this ref, which may be another than the one pushed to.
    Joined(RefName),
    /// The pushed commits are kept at this ref, and the one pushed to has not moved.
    HeldAt(RefName),
    Refused(String),
}
