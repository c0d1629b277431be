use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use colony::{
    AgentName, Colony, Event, IntentId, Outcome, Problem, ProposalId, Record, Run, TestEvent, Undecided,
    Verdict,
};
use foldhash::HashMap;
use tokio::sync::{broadcast, oneshot};

use super::Runner;
use crate::engine::Cycle;
use crate::ops::Activity;

/// Those who wait to hear what a cycle did. Nobody polls.
pub struct Watchers {
    by_proposal: HashMap<ProposalId, Vec<oneshot::Sender<Outcome>>>,
    previews: HashMap<ProposalId, Vec<oneshot::Sender<Arc<Run>>>>,
    by_agent: HashMap<AgentName, Vec<oneshot::Sender<()>>>,
    by_intent: HashMap<IntentId, Vec<oneshot::Sender<()>>>,
    /// Idle agents, longest waiting first.
    takers: VecDeque<oneshot::Sender<()>>,
    /// Those who wait for one particular intent to come free.
    choosers: Vec<oneshot::Sender<()>>,
    feed: broadcast::Sender<Arc<[Activity]>>,
}

/// How a proposal stood during a cycle, and its verdict to come.
pub struct Awaited {
    then: Outcome,
    later: Option<oneshot::Receiver<Outcome>>,
}

impl Awaited {
    /// Waits only if the proposal is on its way to the writer.
    pub fn new(then: Outcome, cycle: &Cycle<'_>, watchers: &mut Watchers) -> Self {
        let is_on_its_way = then.verdict == Verdict::Pending && !cycle.colony().is_paused;
        Self { later: is_on_its_way.then(|| watchers.watch(then.proposal)), then }
    }

    /// Waits for as long as the proposal is undecided, also for a person.
    pub fn patient(then: Outcome, cycle: &Cycle<'_>, watchers: &mut Watchers) -> Self {
        Self { later: cycle.colony().proposal(then.proposal).map(|_| watchers.watch(then.proposal)), then }
    }

    /// The verdict, or how it stood if there is none within `wait`.
    pub async fn outcome(self, runner: &Runner, wait: Duration) -> Result<Outcome, Problem> {
        let Some(later) = self.later else { return Ok(self.then) };
        match tokio::time::timeout(wait, later).await {
            Ok(Ok(outcome)) => Ok(outcome),
            Ok(Err(_)) => Err(runner.why_stopped().await),
            Err(_) => Ok(self.then),
        }
    }
}

impl Watchers {
    pub(super) fn new(feed: broadcast::Sender<Arc<[Activity]>>) -> Self {
        Self {
            by_proposal: HashMap::default(),
            previews: HashMap::default(),
            by_agent: HashMap::default(),
            by_intent: HashMap::default(),
            takers: VecDeque::new(),
            choosers: Vec::new(),
            feed,
        }
    }

    /// Hears when a proposal is decided, or starts to wait for a person.
    fn watch(&mut self, id: ProposalId) -> oneshot::Receiver<Outcome> {
        enlist(self.by_proposal.entry(id).or_default())
    }

    /// Hears when the tests have next been run on a proposal that waits for a person.
    pub fn watch_preview(&mut self, id: ProposalId) -> oneshot::Receiver<Arc<Run>> {
        self.previews.retain(|_, senders| senders.iter().any(|sender| !sender.is_closed()));
        enlist(self.previews.entry(id).or_default())
    }

    /// Hears when `agent` may have news.
    pub fn watch_news(&mut self, agent: &AgentName) -> oneshot::Receiver<()> {
        enlist(self.by_agent.entry(agent.clone()).or_default())
    }

    /// Hears when an intent may stand differently.
    pub fn watch_intent(&mut self, id: IntentId) -> oneshot::Receiver<()> {
        enlist(self.by_intent.entry(id).or_default())
    }

    /// Hears when another take is worth trying.
    pub fn watch_work(&mut self, is_particular: bool) -> oneshot::Receiver<()> {
        if is_particular {
            return enlist(&mut self.choosers);
        }
        if self.takers.len() == self.takers.capacity() {
            self.takers.retain(|taker| !taker.is_closed());
            self.takers.reserve(self.takers.len());
        }
        let (sender, receiver) = oneshot::channel();
        self.takers.push_back(sender);
        receiver
    }

    /// `colony` is as `records` have left it.
    pub(super) fn tell(&mut self, colony: &Colony, records: &[Record]) {
        let mut activities = Vec::new();
        for Record { at, event } in records {
            if let Event::Tested(TestEvent::Ran(run)) = event {
                run.proposals
                    .iter()
                    .for_each(|(id, _)| wake(self.previews.remove(id).unwrap_or_default(), run));
            }
            let outcome = match event {
                Event::Decided { outcome, .. } => Some(outcome.clone()),
                Event::Escalated { proposal, .. } => {
                    colony.proposal(*proposal).map(Undecided::outcome).map(Arc::new)
                }
                _ => None,
            };
            let outcome = outcome.filter(|outcome| outcome.verdict != Verdict::Pending);
            if let Some(outcome) = &outcome {
                wake(self.by_proposal.remove(&outcome.proposal).unwrap_or_default(), &**outcome);
            }
            let told = if let Event::Released { agent, .. } = event {
                Some(agent)
            } else {
                outcome.as_ref().map(|outcome| &outcome.agent)
            };
            wake(told.and_then(|agent| self.by_agent.remove(agent)).unwrap_or_default(), &());
            if told.is_some()
                || matches!(event, Event::Dismissed { .. } | Event::Amended { .. } | Event::Finished(_))
            {
                wake(std::mem::take(&mut self.choosers), &());
            }
            let intent = match event {
                Event::Took { lease, .. } => Some(lease.intent),
                Event::Reported { intent, .. } => Some(*intent),
                Event::Finished(finished) => Some(finished.intent.id),
                _ => outcome.as_ref().map(|outcome| outcome.intent),
            };
            wake(intent.and_then(|id| self.by_intent.remove(&id)).unwrap_or_default(), &());
            if self.feed.receiver_count() > 0 {
                activities.extend(Activity::of(*at, event, outcome.as_deref()));
            }
        }
        if !activities.is_empty() {
            let _ = self.feed.send(activities.into());
        }
        // Only as many idle agents are woken as there may be work for.
        let takers = std::iter::from_fn(|| self.takers.pop_front());
        takers.filter_map(|taker| taker.send(()).ok()).take(colony.ready_intents()).for_each(drop);
    }
}

fn enlist<T>(senders: &mut Vec<oneshot::Sender<T>>) -> oneshot::Receiver<T> {
    let (sender, receiver) = oneshot::channel();
    senders.retain(|sender| !sender.is_closed());
    senders.push(sender);
    receiver
}

fn wake<T: Clone>(senders: Vec<oneshot::Sender<T>>, message: &T) {
    senders.into_iter().for_each(|sender| drop(sender.send(message.clone())));
}
