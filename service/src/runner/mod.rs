//! Runs one colony's engine on a thread of its own. All that queued during one sync shares the next.

mod budget;
mod commons;
mod cycling;
mod run_logs;
mod testers;
mod watchers;
mod webhooks;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use budget::Budgets;
use cluster::{Epoch, Lease};
use colony::{AgentName, Colony, ColonyName, Problem, ProblemKind};
pub use commons::{Commons, start_mark};
use config::{Policy, limits};
use cycling::{Loop, now};
use githost::store::{Archive, Repository, Stillness};
use githost::{ObjectId, Objects, RefName, Result};
use hooks::History;
use hooks::certify::Tried;
use models::Models;
use parking_lot::{Mutex, RwLock};
pub use testers::Sandbox;
use testers::Testers;
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio::task::JoinSet;
pub use watchers::{Awaited, Watchers};
pub use webhooks::Webhooks;

use crate::Index;
use crate::engine::{Cycle, Engine, Listener, Subject, Upkeep};
use crate::git::{Counts, ServedTips};
use crate::ops::Activity;

/// Work for a cycle. What it returns is called once that cycle is durable.
type Job = Box<dyn FnOnce(&mut Cycle<'_>, &mut Watchers) -> Reply + Send>;
type Reply = Box<dyn FnOnce()>;

enum Work {
    Job(Job),
    /// What a test run has found.
    Tried(Box<Tried>),
    Heard(Subject, models::Reply),
}

enum Request {
    Run(Work),
    Chore(Chore),
    /// Something is among [`Shared::urgent`].
    Wake,
    Stop,
}

/// Work between two cycles.
enum Chore {
    Settle(oneshot::Sender<Stillness>),
    Repack(Listener),
}

/// A loaded colony. Its repository can still be read after its loop has ended.
pub struct Runner {
    /// In a cluster, that of its lease.
    pub epoch: Epoch,
    /// Each clone is a transfer that a move to another node would cut short.
    transfers: Arc<()>,
    pub repository: Repository,
    pub index: Index,
    pub models: Arc<Models>,
    pub testers: Arc<testers::Shared>,
    pub served: Mutex<ServedTips>,
    pub counts: Counts,
    pub syncer: crate::upstream::Syncer,
    pub quotas: Option<Arc<config::AccountSettings>>,
    /// That of its account, as it started.
    pub revision: u64,
    /// By folder, for the map.
    pub file_counts: Mutex<githost::IdMap<u64>>,
    limits: config::Limits,
    budgets: Mutex<Budgets>,
    requests: mpsc::Sender<Request>,
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    front: RwLock<Arc<Front>>,
    feed: broadcast::WeakSender<Arc<[Activity]>>,
    changes: watch::Receiver<()>,
    /// What is stored, and is in no pack yet.
    journalled_bytes: AtomicU64,
    /// Its last cycle, unless it has work of its own or a lease that will end.
    idle_since: Mutex<Option<Instant>>,
    /// Its last change, unless it waits for a test run or a model.
    quiet_since: Mutex<Option<Instant>>,
    /// What people wait for. It is done ahead of all that agents have queued, in a cycle of its own.
    urgent: Mutex<Vec<Job>>,
    archivists: Mutex<Vec<oneshot::Sender<Archive>>>,
    is_abandoned: AtomicBool,
    /// Why the loop has failed, and when.
    failure: OnceLock<(Problem, Instant)>,
}

/// What is known of a colony without a turn in its loop.
pub struct Front {
    pub policy: Arc<Policy>,
    pub upstream: Option<Arc<colony::Address>>,
    pub tally: colony::Tally,
    pub trunk_ref: RefName,
    pub milestones: Vec<ObjectId>,
}

impl Runner {
    pub fn start(
        mut engine: Engine,
        lease: Option<Lease>,
        name: ColonyName,
        commons: Commons,
    ) -> std::io::Result<Self> {
        engine.set_models(commons.models.clone());
        let (requests, inbox) = mpsc::channel(limits::QUEUED_REQUESTS);
        let feed = broadcast::Sender::new(limits::WATCH_BACKLOG_CYCLES);
        let (changed, changes) = watch::channel(());
        let (quotas, revision, limits) = (commons.quotas.clone(), commons.revision, commons.settings.limits);
        let shared = Arc::new(Shared {
            changes,
            idle_since: Mutex::default(),
            quiet_since: Mutex::default(),
            journalled_bytes: engine.journalled_bytes().into(),
            urgent: Mutex::default(),
            archivists: Mutex::default(),
            front: RwLock::new(Front::of(engine.colony())),
            feed: feed.downgrade(),
            is_abandoned: false.into(),
            failure: OnceLock::new(),
        });
        let (repository, index) = (engine.repository().clone(), engine.index().clone());
        let epoch = lease.as_ref().map(|lease| lease.epoch).unwrap_or_default();
        let workers = Testers::new(&commons, name.clone(), lease, repository.clone(), index.clone());
        let (testers, models) = (workers.shared(), commons.models.clone());
        let mut state = Loop {
            testers: workers,
            outbox: requests.downgrade(),
            engine,
            inbox,
            watchers: Watchers::new(feed),
            changed,
            upkeep: Upkeep::new(commons.settings.storage),
            runtime: tokio::runtime::Handle::current(),
            shared: shared.clone(),
            calls: JoinSet::new(),
            is_marked: None,
            name,
            commons,
        };
        let thread = thread::Builder::new().name("colony".into()).spawn(move || {
            let outcome = state.run();
            state.want_residents(0);
            if let Err(error) = outcome {
                let problem =
                    Problem::from(error).then("once that is mended, try again: it is safe to repeat");
                state.shared.failure.get_or_init(|| (problem, Instant::now()));
            }
        })?;
        Ok(Self {
            epoch,
            transfers: Arc::default(),
            repository,
            index,
            models,
            testers,
            served: Mutex::default(),
            counts: Counts::default(),
            syncer: Default::default(),
            quotas,
            revision,
            file_counts: Mutex::default(),
            limits,
            budgets: Mutex::default(),
            requests,
            shared,
            thread: Mutex::new(Some(thread)),
        })
    }

    /// Runs `job` in the next cycle, and answers once that cycle is durable.
    pub async fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Cycle<'_>, &mut Watchers) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (job, receiver) = packed(job);
        self.ask(Request::Run(Work::Job(job)), receiver).await?
    }

    /// As [`Self::submit`], ahead of the queue.
    pub async fn submit_urgently<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Cycle<'_>, &mut Watchers) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (job, receiver) = packed(job);
        self.shared.urgent.lock().push(job);
        self.wake_for(receiver).await?
    }

    pub async fn archive(&self) -> Result<Archive, Problem> {
        let (sender, receiver) = oneshot::channel();
        self.shared.archivists.lock().push(sender);
        self.wake_for(receiver).await
    }

    /// A loop whose queue is full is awake.
    async fn wake_for<T>(&self, receiver: oneshot::Receiver<T>) -> Result<T, Problem> {
        let _ = self.requests.try_send(Request::Wake);
        tokio::select! {
            biased;
            Ok(answer) = receiver => Ok(answer),
            problem = self.why_stopped() => Err(problem),
        }
    }

    /// Hears of each cycle from now on that changes anything.
    pub fn changes(&self) -> watch::Receiver<()> {
        let mut changes = self.shared.changes.clone();
        changes.mark_unchanged();
        changes
    }

    pub fn tip(&self) -> Option<ObjectId> {
        self.repository.target_of(&self.front().trunk_ref)
    }

    /// For what is sent to it now. An account's colony takes no more than it has room for, and no large files.
    pub fn limits(&self) -> config::Limits {
        let Some(quotas) = &self.quotas else { return self.limits };
        let room = quotas.colony_bytes.saturating_sub(
            self.repository.usage().bytes + self.shared.journalled_bytes.load(Ordering::Relaxed),
        );
        config::Limits {
            max_pack_bytes: self.limits.max_pack_bytes.min(room),
            max_lfs_bytes: 0,
            ..self.limits
        }
    }

    pub fn require_room(&self) -> Result<(), Problem> {
        let full = || {
            Problem::new(ProblemKind::TooLarge, "this colony has all the bytes that an account's may")
                .then("ask the server's operator for more")
        };
        (self.limits().max_pack_bytes > 0).then_some(()).ok_or_else(full)
    }

    /// Takes a checkpoint, so that the colony's files hold all that has been acknowledged.
    pub async fn settle(&self) -> Result<Stillness, Problem> {
        let (sender, receiver) = oneshot::channel();
        self.ask(Request::Chore(Chore::Settle(sender)), receiver).await
    }

    pub async fn repack(&self) -> Result<(), Problem> {
        let ((sender, receiver), _transfer) = (oneshot::channel(), self.start_transfer());
        let listener = Box::new(|outcome| drop(sender.send(outcome)));
        Ok(self.ask(Request::Chore(Chore::Repack(listener)), receiver).await??)
    }

    async fn ask<T>(&self, request: Request, receiver: oneshot::Receiver<T>) -> Result<T, Problem> {
        if let Err(mpsc::error::TrySendError::Full(_)) = self.requests.try_send(request) {
            let message = format!("the colony has {} requests queued", limits::QUEUED_REQUESTS);
            return Err(Problem::new(ProblemKind::Unavailable, message).retry_in(Duration::from_millis(500)));
        }
        match receiver.await {
            Ok(answer) => Ok(answer),
            Err(_) => Err(self.why_stopped().await),
        }
    }

    /// Takes one call out of an agent's budget.
    pub fn charge(&self, agent: &AgentName, is_join: bool) -> Result<(), Problem> {
        self.budgets.lock().charge(&self.front().policy.agents, agent, is_join, Instant::now())
    }

    pub fn is_on_trunk(&self, commit: ObjectId) -> bool {
        self.repository
            .commit(commit)
            .and_then(|commit| self.index.position_of((&commit).into()))
            .is_ok_and(|found| found.is_some())
    }

    /// Whether `head` has a lasting verdict as a proposal of `agent`'s.
    pub fn was_proposed_by(&self, agent: &AgentName, head: ObjectId) -> bool {
        let settled = self.repository.commit(head).and_then(|head| self.index.settled((&head).into()));
        settled.is_ok_and(|outcome| outcome.is_some_and(|outcome| outcome.agent == *agent))
    }

    /// Waits for the loop to end, and says why it did.
    pub async fn why_stopped(&self) -> Problem {
        self.requests.closed().await;
        self.shared.failure.get().map_or_else(stopped, |(problem, _)| problem.clone())
    }

    pub fn front(&self) -> Arc<Front> {
        self.shared.front.read().clone()
    }

    pub fn subscribe(&self) -> Result<broadcast::Receiver<Arc<[Activity]>>, Problem> {
        self.shared.feed.upgrade().map(|feed| feed.subscribe()).ok_or_else(stopped)
    }

    pub fn idle_since(&self) -> Option<Instant> {
        *self.shared.idle_since.lock()
    }

    /// Since when it could have been stopped with nothing cut short.
    pub fn quiet_since(&self) -> Option<Instant> {
        self.shared.quiet_since.lock().filter(|_| Arc::strong_count(&self.transfers) == 1)
    }

    /// The colony is not quiet while this is held.
    pub fn start_transfer(&self) -> Arc<()> {
        self.transfers.clone()
    }

    pub fn queued(&self) -> usize {
        self.requests.max_capacity() - self.requests.capacity()
    }

    pub fn is_running(&self) -> bool {
        !self.requests.is_closed() && !self.index.has_failed()
    }

    /// Ends the loop without a last checkpoint, for a colony that is deleted or has another writer.
    pub fn abandon(&self) {
        self.shared.is_abandoned.store(true, Ordering::SeqCst);
        let _ = self.stop();
    }

    /// Ends the loop after a last checkpoint. Says when it failed instead, if it did.
    pub fn stop(&self) -> Result<(), (Problem, Instant)> {
        let _ = self.requests.blocking_send(Request::Stop);
        if self.thread.lock().take().is_some_and(|thread| thread.join().is_err()) {
            self.shared.failure.get_or_init(|| (stopped(), Instant::now()));
        }
        self.shared.failure.get().cloned().map_or(Ok(()), Err)
    }
}

fn packed<T: Send + 'static>(
    job: impl FnOnce(&mut Cycle<'_>, &mut Watchers) -> T + Send + 'static,
) -> (Job, oneshot::Receiver<T>) {
    let (sender, receiver) = oneshot::channel();
    let job: Job = Box::new(|cycle, watchers| {
        let result = job(cycle, watchers);
        Box::new(|| drop(sender.send(result)))
    });
    (job, receiver)
}

pub fn stopped() -> Problem {
    Problem::new(ProblemKind::Unavailable, "the colony has stopped").then("try again shortly")
}

impl Front {
    pub fn of(colony: &Colony) -> Arc<Self> {
        let milestones = colony.trunk.iter().flat_map(|trunk| trunk.milestones()).collect();
        Arc::new(Self {
            policy: colony.policy.clone(),
            upstream: colony.upstream.as_ref().map(|upstream| upstream.address.clone()),
            tally: colony.tally,
            trunk_ref: colony.trunk_ref.clone(),
            milestones,
        })
    }
}
