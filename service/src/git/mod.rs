//! What git's fetches and pushes mean in a colony.

mod push;
mod report;
mod route;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use colony::{Caller, IntentId, Problem, ProblemKind, Right};
use config::{Limits, limits};
use githost::incoming::Strictness;
use githost::store::{Refs, Repository};
use githost::wire::{self, Credential, Denied, Direction, Push, PushOffer, PushReport, Relay};
use githost::{IdSet, ObjectId, RefName};
use jiff::Timestamp;
pub use route::check_trunk_name;
use ssh_key::PublicKey;

use crate::colonies::Source;
use crate::directory::fingerprint;
use crate::engine::Cycle;
use crate::ops::lease_ended;
use crate::passes::Passes;
use crate::runner::{Front, Runner};
use crate::{Access, PeerCall, Service};

/// The refs that everyone in a colony may see.
const SHARED_REFS: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/notes/"];

pub struct Session {
    access: Access,
    /// For a push, always the writer.
    source: Source,
    _transfer: Option<Arc<()>>,
    /// The intent of the lease whose token the client came with.
    intent: Option<IntentId>,
}

/// The trunk tips last sent to clients, which their next pushes are likely to build on.
#[derive(Default)]
pub struct ServedTips(VecDeque<ObjectId>);

/// How often git has been served since the colony was loaded.
#[derive(Default)]
pub struct Counts {
    pub fetches: AtomicU64,
    pub pushes: AtomicU64,
}

impl wire::Hooks for Service {
    type Session = Session;

    async fn refresh(&self) -> Result<(), Denied> {
        Service::refresh(self).await.map_err(denial)
    }

    fn relay(&self, name: &str, credential: &Credential) -> Option<Relay> {
        let (peer, colony, Credential::Key(key)) = (self.peer_for(name)?, name.parse().ok()?, credential)
        else {
            return None;
        };
        Some(Relay {
            url: format!("{}/git/{colony}.git", peer.url),
            token: self.0.keys.passes.proxy_token(
                &colony,
                &fingerprint(key),
                Timestamp::now() + limits::LFS_TOKEN,
            ),
            gone: Box::pin(peer.gone()),
            http: peer.http,
            headers: peer.headers,
        })
    }

    fn knows_key(&self, key: &PublicKey) -> bool {
        !self.0.directory.grants_of(&fingerprint(key)).is_empty()
    }

    fn url(&self) -> &str {
        Service::url(self)
    }

    fn has_public_url(&self) -> bool {
        self.0.settings.public_url.is_some()
    }

    async fn open(
        &self,
        name: &str,
        credential: Credential,
        direction: Direction,
    ) -> Result<Session, Denied> {
        let open = async {
            let access = match &credential {
                Credential::Token(token) if let Some(lessee) = Passes::claimed_lessee(token) => {
                    self.enter_leased(name, token, &lessee)?
                }
                Credential::Token(token)
                    if let Some(issuer) = self.0.keys.passes.proxied(token, name, Timestamp::now()) =>
                {
                    self.enter_as(name, issuer, &credential)?
                }
                Credential::None if direction == Direction::Fetch => self.as_anyone(name)?,
                _ => self.enter(name, &credential)?,
            };
            let source = match direction {
                Direction::Fetch => access.source().await,
                Direction::Push => {
                    access.caller.require(Right::Propose)?;
                    let runner = access.running().await?;
                    runner.require_room().map(|()| Source::Writer(runner))
                }
            };
            if access.issuer.is_empty() {
                access.require_public(source.as_ref().ok().map(Source::front).as_deref())?;
            }
            let source = source?;
            let intent = match (access.lease, &source) {
                (None, _) => None,
                (Some(_), Source::Replica(view)) => leased_intent(view.lease.as_ref(), &access)?,
                (Some(_), Source::Writer(_)) => {
                    let leased = access.clone();
                    access.running().await?.submit(move |cycle, _| check_lease(cycle, &leased)).await?
                }
            };
            let _transfer = if let (Direction::Push, Source::Writer(runner)) = (direction, &source) {
                Some(runner.start_transfer())
            } else {
                None
            };
            Ok(Session { access, source, intent, _transfer })
        };
        open.await.map_err(denial)
    }
}

fn denial(problem: Problem) -> Denied {
    match problem.kind {
        ProblemKind::Auth => Denied::Unauthenticated(problem.to_string()),
        ProblemKind::Forbidden | ProblemKind::TooLarge => Denied::Forbidden(problem.to_string()),
        ProblemKind::NotFound | ProblemKind::Validation => Denied::NotFound(problem.to_string()),
        _ => Denied::Unavailable(problem.to_string()),
    }
}

impl Source {
    fn front(&self) -> Arc<Front> {
        match self {
            Self::Writer(runner) => runner.front(),
            Self::Replica(view) => view.front.clone(),
        }
    }
}

impl Session {
    fn writer(&self) -> &Arc<Runner> {
        let Source::Writer(runner) = &self.source else {
            unreachable!("only a fetch is opened on a replica")
        };
        runner
    }
}

impl wire::Session for Session {
    fn repository(&self) -> &Repository {
        match &self.source {
            Source::Writer(runner) => &runner.repository,
            Source::Replica(view) => &view.repository,
        }
    }

    fn head(&self) -> RefName {
        self.source.front().trunk_ref.clone()
    }

    fn visible_refs(&self) -> Refs {
        let caller = &self.access.caller;
        let own = caller.name.workspace_prefix();
        let mut prefixes = [&SHARED_REFS[..], &[colony::UPSTREAM_REF]].concat();
        if caller.role.has(Right::Decide) {
            prefixes.push(route::WORKSPACES);
        } else if caller.role.has(Right::Propose) {
            prefixes.push(&own);
        }
        // An SSH connection can outlive its key.
        let admitted = if self.access.issuer.is_empty() {
            self.access.require_public(Some(&self.source.front()))
        } else {
            self.access.confirm()
        };
        if admitted.is_ok() { self.repository().refs_under(&prefixes) } else { Refs::new() }
    }

    fn sees_all_refs(&self) -> bool {
        self.access.caller.role.has(Right::Decide)
    }

    fn lasting_refs(&self) -> Vec<RefName> {
        vec![self.head(), notes::notes_ref()]
    }

    fn is_on_head(&self, commit: ObjectId) -> bool {
        matches!(&self.source, Source::Writer(runner) if runner.is_on_trunk(commit))
    }

    fn lfs_token(&self) -> String {
        let Access { service, colony, issuer, .. } = &self.access;
        service.0.keys.passes.proxy_token(colony, issuer, Timestamp::now() + limits::LFS_TOKEN)
    }

    fn serving(&self, wants: &[ObjectId]) {
        // One of a fetch's first wants is trunk's tip, as it was when the client listed the refs.
        let wants = &wants[..wants.len().min(2)];
        let Access { service, colony, caller, lease, .. } = &self.access;
        if let Source::Writer(runner) = &self.source {
            note_served(runner, wants);
        } else if let Some(peer) = service.peer_for(colony.as_str()) {
            let fetched = PeerCall::Fetched {
                colony: colony.clone(),
                wants: wants.into(),
                lessee: lease.map(|_| caller.name.clone()),
            };
            tokio::spawn(async move { peer.call(fetched).await });
        }
    }

    /// Lists only refs that the pusher moves directly. Were trunk or a workspace ref listed, git
    /// would refuse with "fetch first" whenever someone else had landed.
    fn push_offer(&self) -> PushOffer {
        let (front, caller) = (self.writer().front(), &self.access.caller);
        let own = caller.name.workspace_prefix();
        let all = self.repository().refs_under(&[&SHARED_REFS[..], &[&own]].concat());
        let is_listed = |name: &RefName| {
            name.is_tag() || (caller.role.has(Right::Manage) && route::is_ordinary(name, &front.trunk_ref))
        };
        let (refs, hidden): (Refs, Refs) = all.into_iter().partition(|(name, _)| is_listed(name));
        let mut haves: IdSet = hidden.into_values().collect();
        haves.extend(&self.writer().served.lock().0);
        haves.extend(&front.milestones);
        PushOffer { refs, haves: haves.into_iter().collect() }
    }

    fn push_rules(&self) -> (Limits, Strictness) {
        let is_import =
            self.access.caller.role.has(Right::Manage) && self.repository().target_of(&self.head()).is_none();
        (self.writer().limits(), if is_import { Strictness::Imported } else { Strictness::New })
    }

    fn vouches_for(&self, commit: ObjectId) -> bool {
        let Caller { name, role } = &self.access.caller;
        role.has(Right::Decide)
            || self.writer().is_on_trunk(commit)
            || self.writer().was_proposed_by(name, commit)
    }

    async fn push(&self, push: Push) -> PushReport {
        self.writer().counts.pushes.fetch_add(1, Ordering::Relaxed);
        let updates = push.updates.clone();
        report::report(&self.access.colony, self.writer(), &updates, push::receive(self, push).await)
    }
}

/// Counts a fetch, and remembers those of its wants that are on trunk.
pub fn note_served(runner: &Runner, wants: &[ObjectId]) {
    runner.counts.fetches.fetch_add(1, Ordering::Relaxed);
    let served = &mut runner.served.lock().0;
    for want in wants {
        if !served.contains(want) && runner.is_on_trunk(*want) {
            served.push_front(*want);
            served.truncate(limits::SERVED_TIPS);
        }
    }
}

/// Keeps the caller's claim fresh. If it came with a lease's token, returns that lease's intent, or
/// fails if the lease has ended.
fn check_lease(cycle: &mut Cycle<'_>, access: &Access) -> Result<Option<IntentId>, Problem> {
    cycle.hear_from(&access.caller.name);
    leased_intent(cycle.colony().lease_of(&access.caller.name), access)
}

fn leased_intent(lease: Option<&colony::Lease>, access: &Access) -> Result<Option<IntentId>, Problem> {
    access
        .lease
        .map(|serial| {
            lease.filter(|lease| lease.serial == serial).map(|lease| lease.intent).ok_or_else(lease_ended)
        })
        .transpose()
}
