//! What a colony knows of the repository that it syncs with: what each has of the other's, and what stands in the way.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use config::limits;
use githost::remote::Reach;
use githost::{ObjectId, RefName, RepoPath};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::members::push_bounded;
use crate::{Amendment, Area, Colony, Dated, Draft, Event, Intent, IntentId, Origin, Problem, TrunkPoint};

/// Upstream's tip as last fetched. Everyone in the colony can fetch it.
pub const UPSTREAM_REF: &str = "refs/upstream/head";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upstream {
    pub address: Arc<Address>,
    /// Its tip, and how many commits of that trunk lacked.
    pub fetched: Option<(ObjectId, usize)>,
    pub link: Option<Link>,
    pub conflict: Option<(IntentId, Arc<Inbound>)>,
    /// What has been put on a branch of the colony's own there, and has not come back. Oldest first.
    pub published: VecDeque<(TrunkPoint, Timestamp)>,
    /// The newest of those that is known to have got there.
    pub delivered: Option<TrunkPoint>,
    /// How many pull requests have been finished.
    pub series: u32,
    /// The address of the one that is open.
    pub pull_request: Option<String>,
    /// By number, those that are open there, each with whether it has been told of its landing.
    pub issues: BTreeMap<u64, (IntentId, bool)>,
    /// Its own time of the last change to an issue that has been seen.
    pub issues_since: Option<String>,
    pub trouble: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// Without any credential.
    pub url: String,
    pub reach: Reach,
    /// Its trunk, once that is known.
    pub branch: Option<RefName>,
    pub publish: Publish,
    pub poll_seconds: u32,
    pub user: Option<String>,
    /// Encrypted.
    pub token: Option<String>,
    /// What its deploy key and its webhook's secret are derived from.
    pub salt: String,
    pub host_key: Option<String>,
    /// The repository's address in GitHub's API, if it has one.
    pub api: Option<String>,
    pub label: Option<String>,
    pub counts_checks: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Publish {
    /// As one rolling pull request.
    #[default]
    Pr,
    /// Straight to its trunk.
    Branch,
    Off,
}

/// All that the two sides share is what these two commits reach.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    /// The newest upstream commit that trunk has, and from which position on.
    pub merged: ObjectId,
    pub merged_at: u64,
    /// The newest trunk commit that `merged` has, as itself or squashed or rebased.
    pub returned: TrunkPoint,
    /// The position from which trunk has known that, and the commit that the two sides shared before.
    pub returned_at: u64,
    pub ground: ObjectId,
}

/// An upstream commit on its way into trunk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inbound {
    pub commit: Dated,
    /// As in the [`Link`] that its landing makes.
    pub returned: TrunkPoint,
    pub ground: ObjectId,
    /// The tree that it and trunk have both changed.
    pub base: ObjectId,
    pub conflicts: Vec<RepoPath>,
}

/// What makes a proposal land as a merge.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub inbound: Arc<Inbound>,
    /// The proposal's head, with upstream's changes.
    pub tree: ObjectId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum UpstreamEvent {
    Set(Option<Arc<Address>>),
    Fetched(ObjectId, usize),
    /// With nothing, what the two sides share is to be found afresh.
    Linked(Option<Link>),
    Conflicted(Option<(IntentId, Arc<Inbound>)>),
    /// Recorded before the push, since that may succeed unheard.
    Publishing(TrunkPoint),
    Delivered(TrunkPoint),
    PullRequest(String),
    PullRequestFinished,
    Issue(u64, Option<(IntentId, bool)>),
    IssuesSeen(Option<String>),
    Troubled(Option<String>),
}

impl Link {
    /// For an upstream that is at one of trunk's own commits.
    pub fn level(at: TrunkPoint) -> Self {
        Self {
            merged: at.commit,
            merged_at: at.position,
            returned: at,
            returned_at: at.position,
            ground: at.commit,
        }
    }
}

impl Upstream {
    fn new(address: Arc<Address>) -> Self {
        let (
            fetched,
            link,
            conflict,
            published,
            delivered,
            series,
            pull_request,
            issues,
            issues_since,
            trouble,
        ) = Default::default();
        Self {
            address,
            fetched,
            link,
            conflict,
            published,
            delivered,
            series,
            pull_request,
            issues,
            issues_since,
            trouble,
        }
    }

    /// Each pull request has a branch of its own, so none is ever forced or merged twice.
    pub fn branch_of(&self, series: u32) -> String {
        format!("firetrident/{}-{}", &self.address.salt[..4], series + 1)
    }

    pub(crate) fn joined(&mut self, inbound: &Inbound, position: u64) {
        let earlier = self.link.filter(|link| link.returned == inbound.returned);
        let (returned_at, ground) =
            earlier.map_or((position, inbound.ground), |link| (link.returned_at, link.ground));
        self.conflict = None;
        self.relink(Link {
            merged: inbound.commit.1,
            merged_at: position,
            returned: inbound.returned,
            returned_at,
            ground,
        });
    }

    fn relink(&mut self, link: Link) {
        let has_returned = self.link.is_some_and(|old| old.returned != link.returned);
        if has_returned && self.address.publish == Publish::Pr && !self.published.is_empty() {
            self.finish_pull_request();
        }
        self.link = Some(link);
    }

    fn finish_pull_request(&mut self) {
        (self.series, self.pull_request, self.delivered) = (self.series + 1, None, None);
        self.published.clear();
    }
}

impl Colony {
    pub(crate) fn synced(&mut self, event: &UpstreamEvent, now: Timestamp) {
        if let UpstreamEvent::Set(address) = event {
            let known = |address: Arc<Address>| match self.upstream.take() {
                Some(known) => Upstream { address, ..known },
                None => Upstream::new(address),
            };
            self.upstream = address.clone().map(known);
        }
        let Some(upstream) = &mut self.upstream else { return };
        match event {
            UpstreamEvent::Set(_) => {}
            UpstreamEvent::Fetched(tip, behind) => upstream.fetched = Some((*tip, *behind)),
            UpstreamEvent::Linked(Some(link)) => upstream.relink(*link),
            UpstreamEvent::Linked(None) => {
                upstream.fetched = None;
                // What had come back may still be there, under other ids.
                upstream
                    .link
                    .take()
                    .into_iter()
                    .for_each(|link| upstream.published.push_front((link.returned, now)));
            }
            UpstreamEvent::Conflicted(conflict) => upstream.conflict.clone_from(conflict),
            UpstreamEvent::Publishing(at) => {
                push_bounded(&mut upstream.published, (*at, now), limits::PUBLICATIONS_KEPT)
            }
            UpstreamEvent::Delivered(at) => upstream.delivered = Some(*at),
            UpstreamEvent::PullRequest(url) => upstream.pull_request = Some(url.clone()),
            UpstreamEvent::PullRequestFinished => upstream.finish_pull_request(),
            UpstreamEvent::Issue(number, Some(state)) => drop(upstream.issues.insert(*number, *state)),
            UpstreamEvent::Issue(number, None) => drop(upstream.issues.remove(number)),
            UpstreamEvent::IssuesSeen(since) => upstream.issues_since.clone_from(since),
            UpstreamEvent::Troubled(trouble) => upstream.trouble.clone_from(trouble),
        }
    }

    /// The merge that a change for `intent` resolves.
    pub fn conflict_of(&self, intent: IntentId) -> Option<&Arc<Inbound>> {
        self.upstream.as_ref()?.conflict.as_ref().filter(|(id, _)| *id == intent).map(|(_, inbound)| inbound)
    }

    /// Opens an intent that the host itself has found the need for.
    pub fn declare_for(
        &self,
        origin: Origin,
        draft: Draft,
        footprint: Vec<Area>,
        now: Timestamp,
    ) -> Result<(IntentId, Event), Problem> {
        let words = Amendment {
            title: Some(draft.title),
            why: draft.why,
            priority: draft.priority,
            ..Amendment::default()
        };
        let intent =
            Intent { footprint, ..Intent::blank(self.intents.upcoming_id(0), origin, now).amended(words)? };
        Ok((intent.id, Event::Declared(vec![Arc::new(intent)])))
    }

    /// The newest commit that may be published, and the newest that outside checks are to be run on.
    pub fn publishable(&self) -> [Option<TrunkPoint>; 2] {
        let tests = &self.policy.tests;
        let candidate = if tests.runs_tests() { self.testing.green } else { self.tip().ok() };
        [
            if tests.runs_tests() || !tests.required_checks.is_empty() {
                self.testing.certified
            } else {
                candidate
            },
            candidate,
        ]
    }
}

impl From<UpstreamEvent> for Event {
    fn from(event: UpstreamEvent) -> Self {
        Self::Synced(event)
    }
}
