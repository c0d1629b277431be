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
use githost::wire::{self, Credential, Denied, Direction, Push, PushOffer, PushReport};
use githost::{IdSet, ObjectId, RefName};
use jiff::Timestamp;
pub use route::check_trunk_name;
use ssh_key::PublicKey;

use crate::directory::fingerprint;
use crate::engine::Cycle;
use crate::ops::lease_ended;
use crate::passes::Passes;
use crate::runner::Runner;
use crate::{Access, Service};

/// The refs that everyone in a colony may see.
const SHARED_REFS: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/notes/"];

pub struct Session {
    access: Access,
    runner: Arc<Runner>,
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
                Credential::None if direction == Direction::Fetch => self.enter_publicly(name).await?,
                _ => self.enter(name, &credential)?,
            };
            let intent = match access.lease {
                Some(_) => {
                    let leased = access.clone();
                    access.running().await?.submit(move |cycle, _| check_lease(cycle, &leased)).await?
                }
                None => None,
            };
            let runner = match direction {
                Direction::Fetch => access.readable().await?,
                Direction::Push => {
                    access.caller.require(Right::Propose)?;
                    let runner = access.running().await?;
                    runner.require_room().map(|()| runner)?
                }
            };
            Ok(Session { access, runner, intent })
        };
        open.await.map_err(|problem: Problem| match problem.kind {
            ProblemKind::Auth => Denied::Unauthenticated(problem.to_string()),
            ProblemKind::Forbidden | ProblemKind::TooLarge => Denied::Forbidden(problem.to_string()),
            ProblemKind::NotFound | ProblemKind::Validation => Denied::NotFound(problem.to_string()),
            _ => Denied::Unavailable(problem.to_string()),
        })
    }
}

impl wire::Session for Session {
    fn repository(&self) -> &Repository {
        &self.runner.repository
    }

    fn head(&self) -> RefName {
        self.runner.front().trunk_ref.clone()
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
        if self.access.confirm().is_ok() { self.repository().refs_under(&prefixes) } else { Refs::new() }
    }

    fn sees_all_refs(&self) -> bool {
        self.access.caller.role.has(Right::Decide)
    }

    fn lasting_refs(&self) -> Vec<RefName> {
        vec![self.head(), notes::notes_ref()]
    }

    fn is_on_head(&self, commit: ObjectId) -> bool {
        self.runner.is_on_trunk(commit)
    }

    fn lfs_token(&self) -> String {
        let Access { service, colony, issuer, .. } = &self.access;
        service.0.keys.passes.proxy_token(colony, issuer, Timestamp::now() + limits::LFS_TOKEN)
    }

    fn serving(&self, wants: &[ObjectId]) {
        self.runner.counts.fetches.fetch_add(1, Ordering::Relaxed);
        let served = &mut self.runner.served.lock().0;
        // One of a fetch's first wants is trunk's tip, as it was when the client listed the refs.
        for want in wants.iter().take(2) {
            if !served.contains(want) && self.runner.is_on_trunk(*want) {
                served.push_front(*want);
                served.truncate(limits::SERVED_TIPS);
            }
        }
    }

    /// Lists only refs that the pusher moves directly. Were trunk or a workspace ref listed, git
    /// would refuse with "fetch first" whenever someone else had landed.
    fn push_offer(&self) -> PushOffer {
        let (front, caller) = (self.runner.front(), &self.access.caller);
        let own = caller.name.workspace_prefix();
        let all = self.repository().refs_under(&[&SHARED_REFS[..], &[&own]].concat());
        let is_listed = |name: &RefName| {
            name.is_tag() || (caller.role.has(Right::Manage) && route::is_ordinary(name, &front.trunk_ref))
        };
        let (refs, hidden): (Refs, Refs) = all.into_iter().partition(|(name, _)| is_listed(name));
        let mut haves: IdSet = hidden.into_values().collect();
        haves.extend(&self.runner.served.lock().0);
        haves.extend(&front.milestones);
        PushOffer { refs, haves: haves.into_iter().collect() }
    }

    fn push_rules(&self) -> (Limits, Strictness) {
        let is_import =
            self.access.caller.role.has(Right::Manage) && self.repository().target_of(&self.head()).is_none();
        (self.runner.limits(), if is_import { Strictness::Imported } else { Strictness::New })
    }

    fn vouches_for(&self, commit: ObjectId) -> bool {
        let Caller { name, role } = &self.access.caller;
        role.has(Right::Decide)
            || self.runner.is_on_trunk(commit)
            || self.runner.was_proposed_by(name, commit)
    }

    async fn push(&self, push: Push) -> PushReport {
        self.runner.counts.pushes.fetch_add(1, Ordering::Relaxed);
        let updates = push.updates.clone();
        report::report(&self.access.colony, &self.runner, &updates, push::receive(self, push).await)
    }
}

/// Keeps the caller's claim fresh. If it came with a lease's token, returns that lease's intent, or
/// fails if the lease has ended.
fn check_lease(cycle: &mut Cycle<'_>, access: &Access) -> Result<Option<IntentId>, Problem> {
    cycle.hear_from(&access.caller.name);
    let lease = cycle.colony().lease_of(&access.caller.name);
    access
        .lease
        .map(|serial| {
            lease.filter(|lease| lease.serial == serial).map(|lease| lease.intent).ok_or_else(lease_ended)
        })
        .transpose()
}
