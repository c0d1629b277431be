//! Hands a colony's test runs to `ft runner` on other machines.
//!
//! The thread that wants a run posts it, and then answers its runner's questions until that reports. Nothing is stored:
//! after a restart or a takeover the engine asks for its runs again.

pub mod protocol;
mod supply;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use colony::{AgentName, Problem};
use config::limits;
use githost::store::LargeFiles;
use githost::wire::Credential;
use hooks::certify::{Obstacle, Request};
use parking_lot::Mutex;
use protocol::{Ask, Assignment, Step, Ticket};
use sandbox::Finished;
use serde::Serialize;
use supply::Supply;
use tokio::sync::{Notify, oneshot};

use crate::{Access, Service};

/// An answer, encoded.
type Answer = Result<Vec<u8>, Problem>;
type Line = mpsc::Sender<(Step, oneshot::Sender<Answer>)>;

pub struct Dispatch {
    board: Mutex<Board>,
    posted: Notify,
    large_files: LargeFiles,
    setup_has_network: bool,
    forgiven: AtomicU64,
}

#[derive(Default)]
struct Board {
    /// Oldest first.
    waiting: VecDeque<(Assignment, Line)>,
    taken: HashMap<Ticket, (AgentName, Line)>,
    /// When each runner was last heard from, or is due to ask again.
    heard: BTreeMap<AgentName, Instant>,
}

/// A runner that has been let in to a colony.
pub struct RunnerAccess(Access);

impl Dispatch {
    pub(crate) fn new(large_files: LargeFiles, setup_has_network: bool) -> Self {
        let (board, posted) = Default::default();
        Self {
            board,
            posted,
            large_files,
            setup_has_network,
            forgiven: u64::from_ne_bytes(crate::keys::random()).into(),
        }
    }

    pub fn connected(&self) -> Vec<AgentName> {
        let mut board = self.board.lock();
        board.heard.retain(|_, at| at.elapsed() < limits::RUNNER_SILENCE);
        board.heard.keys().cloned().collect()
    }

    pub fn forgive_failed_setup(&self) {
        self.forgiven.fetch_add(1, Ordering::Relaxed);
    }

    /// Blocks until a runner has made the run. Unless it `waits`, one must be free now.
    pub fn test(
        &self,
        request: &Request<'_>,
        waits: bool,
        is_cancelled: &AtomicBool,
    ) -> Result<Finished, Obstacle> {
        for _ in 0..if waits { limits::RUNNER_TRIES } else { 1 } {
            let (assignment, (line, steps)) = (self.assignment(request), mpsc::channel());
            let (ticket, supply) =
                (assignment.ticket, Supply::new(&assignment, request.objects, &self.large_files));
            self.board.lock().waiting.push_back((assignment, line));
            self.posted.notify_one();
            let setup = Duration::from_secs(request.policy.tests.setup_seconds.into());
            let outcome = self.attend(
                ticket,
                &steps,
                supply,
                request.time + setup + limits::RUNNER_FETCH,
                waits,
                is_cancelled,
            );
            let mut board = self.board.lock();
            board.waiting.retain(|(assignment, _)| assignment.ticket != ticket);
            let runner = board.taken.remove(&ticket);
            match outcome.transpose() {
                Some(outcome) => return outcome,
                None => runner
                    .into_iter()
                    .for_each(|(runner, _)| tracing::warn!(%runner, "a runner has fallen silent over a run")),
            }
        }
        Err(Obstacle::new("each runner that took it fell silent; see their logs"))
    }

    /// `None` if its runner is lost.
    fn attend(
        &self,
        ticket: Ticket,
        steps: &mpsc::Receiver<(Step, oneshot::Sender<Answer>)>,
        mut supply: Supply<'_>,
        longest: Duration,
        waits: bool,
        is_cancelled: &AtomicBool,
    ) -> Result<Option<Finished>, Obstacle> {
        /// How often it looks at the time, and whether its colony has stopped.
        const HEED: Duration = Duration::from_millis(200);
        // Before it is taken, `heard_at` is of any runner.
        let (mut waited_until, mut heard_at) = (Instant::now(), Instant::now());
        while !is_cancelled.load(Ordering::Relaxed) {
            if let Ok((step, reply)) = steps.recv_timeout(HEED) {
                let answer = match step {
                    Step::Beat => encode(&()),
                    Step::Objects(ids) => supply.objects(&ids).and_then(|objects| encode(&objects)),
                    Step::Piece(pointer, offset) => {
                        supply.piece(pointer, offset).and_then(|piece| encode(&piece))
                    }
                    Step::Finish(outcome) => {
                        let _ = reply.send(encode(&()));
                        return outcome.map(Some);
                    }
                };
                let _ = reply.send(answer);
                heard_at = Instant::now();
            }
            if self.board.lock().taken.contains_key(&ticket) {
                if heard_at.elapsed() > limits::RUNNER_SILENCE {
                    return Ok(None);
                } else if waited_until.elapsed() > longest {
                    return Err(Obstacle::new("its runner took far longer than the policy allows"));
                }
                continue;
            }
            waited_until = Instant::now();
            if !waits {
                return Err(Obstacle::new("no runner was free"));
            } else if !self.connected().is_empty() {
                heard_at = Instant::now();
            } else if heard_at.elapsed() > limits::RUNNER_ABSENCE {
                return Err(Obstacle::new(
                    "no runner is connected; start `ft runner`, or revoke the runners' tokens to test on the server",
                ));
            }
        }
        Err(Obstacle::new("the colony has stopped"))
    }

    fn assignment(&self, request: &Request<'_>) -> Assignment {
        let Request { policy, module, tree, files, time, setup_on, is_approved, .. } = *request;
        Assignment {
            ticket: Ticket::from_ne_bytes(crate::keys::random()),
            policy: serde_json::to_string(&policy.tests).expect("a policy always encodes"),
            module,
            tree,
            files: files.into(),
            time,
            setup_on,
            is_approved,
            setup_has_network: self.setup_has_network,
            forgiven: self.forgiven.load(Ordering::Relaxed),
        }
    }

    /// `is_admitted` is asked again before a run is given, since the wait may have been long.
    async fn take(&self, runner: &AgentName, is_admitted: impl Fn() -> bool) -> Option<Assignment> {
        let until = Instant::now() + limits::RUNNER_POLL;
        while Instant::now() < until && is_admitted() {
            {
                let mut board = self.board.lock();
                board.heard.insert(runner.clone(), Instant::now());
                if let Some((assignment, line)) = board.waiting.pop_front() {
                    // As if it had said so already, so that its silence is counted from now.
                    let _ = line.send((Step::Beat, oneshot::channel().0));
                    board.taken.insert(assignment.ticket, (runner.clone(), line));
                    return Some(assignment);
                }
            }
            let _ = tokio::time::timeout(limits::RUNNER_BEAT, self.posted.notified()).await;
        }
        // This one may have been woken for a run that another should now take.
        self.posted.notify_one();
        None
    }

    async fn pass_on(&self, runner: &AgentName, ticket: Ticket, step: Step) -> Answer {
        let (reply, answer) = oneshot::channel();
        {
            let mut board = self.board.lock();
            board.heard.insert(runner.clone(), Instant::now());
            let line = board.taken.get(&ticket).filter(|(holder, _)| holder == runner);
            line.map(|(_, line)| line.send((step, reply)));
        }
        answer.await.unwrap_or_else(|_| Err(Problem::not_found("that run is no longer this runner's")))
    }
}

impl Service {
    pub fn admit_runner(&self, colony: &str, credential: &Credential) -> Result<RunnerAccess, Problem> {
        self.enter_as_runner(colony, credential).map(RunnerAccess)
    }
}

impl RunnerAccess {
    pub async fn answer(&self, request: &[u8]) -> Answer {
        let Access { service, caller, issuer, .. } = &self.0;
        let wrong = |_| {
            Problem::validation("that is no runner's request")
                .then("run the same version of ft as the server")
        };
        let (ask, colony) = (postcard::from_bytes(request).map_err(wrong)?, self.0.running().await?);
        let dispatch = &colony.testers.dispatch;
        match ask {
            Ask::Hello => encode(&()),
            Ask::About(ticket, step) => dispatch.pass_on(&caller.name, ticket, step).await,
            Ask::Take => tokio::select! {
                taken = dispatch.take(&caller.name, || service.0.directory.runner_grant(issuer).is_some()) => encode(&taken),
                problem = colony.why_stopped() => Err(problem),
            },
        }
    }
}

fn encode(answer: &impl Serialize) -> Answer {
    Ok(postcard::to_vec(answer).expect("an answer always encodes"))
}
