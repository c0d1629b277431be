use std::sync::Arc;
use std::time::Duration;

use colony::{Colony, Event, Outcome, Problem, ProposalId, Record, Undecided, Verdict};
use foldhash::HashMap;
use tokio::sync::{broadcast, oneshot};

use super::Runner;
use crate::engine::Cycle;
use crate::ops::Activity;

/// How a proposal stood during a cycle, and its verdict to come if it was on its way to the writer.
pub struct Awaited {
    then: Outcome,
    later: Option<oneshot::Receiver<Outcome>>,
}

impl Awaited {
    pub fn new(then: Outcome, cycle: &Cycle<'_>, watchers: &mut Watchers) -> Self {
        let is_on_its_way = then.verdict == Verdict::Pending && !cycle.colony().is_paused;
        Self { later: is_on_its_way.then(|| watchers.watch(then.proposal)), then }
    }

    /// The verdict, or `pending` if there is none within `wait`.
    pub async fn outcome(self, runner: &Runner, wait: Duration) -> Result<Outcome, Problem> {
        let Some(later) = self.later else { return Ok(self.then) };
        match tokio::time::timeout(wait, later).await {
            Ok(Ok(outcome)) => Ok(outcome),
            Ok(Err(_)) => Err(runner.why_stopped().await),
            Err(_) => Ok(self.then),
        }
    }
}

/// Those who wait to hear what a cycle did.
pub struct Watchers {
    by_proposal: HashMap<ProposalId, Vec<oneshot::Sender<Outcome>>>,
    feed: broadcast::Sender<Arc<[Activity]>>,
}

impl Watchers {
    pub(super) fn new(feed: broadcast::Sender<Arc<[Activity]>>) -> Self {
        Self { by_proposal: HashMap::default(), feed }
    }

    /// Hears when a pending proposal is decided, or starts to wait for a person.
    fn watch(&mut self, id: ProposalId) -> oneshot::Receiver<Outcome> {
        let (sender, receiver) = oneshot::channel();
        let senders = self.by_proposal.entry(id).or_default();
        senders.retain(|sender| !sender.is_closed());
        senders.push(sender);
        receiver
    }

    /// `colony` is as `records` have left it.
    pub(super) fn tell(&mut self, colony: &Colony, records: &[Record]) {
        let mut activities = Vec::new();
        for Record { at, event } in records {
            let outcome = match event {
                Event::Decided { outcome, .. } => Some(outcome.clone()),
                Event::Escalated { proposal, .. } => {
                    colony.proposal(*proposal).map(Undecided::outcome).map(Arc::new)
                }
                _ => None,
            };
            let outcome = outcome.filter(|outcome| outcome.verdict != Verdict::Pending);
            if let Some(outcome) = &outcome {
                for sender in self.by_proposal.remove(&outcome.proposal).into_iter().flatten() {
                    let _ = sender.send(Outcome::clone(outcome));
                }
            }
            if self.feed.receiver_count() > 0 {
                activities.extend(Activity::of(*at, event, outcome.as_deref()));
            }
        }
        if !activities.is_empty() {
            let _ = self.feed.send(activities.into());
        }
    }
}
