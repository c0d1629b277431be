//! A colony's thread: it takes what has queued, makes a cycle of it, and starts what that asks for.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::testers::Testers;
use colony::ColonyName;
use config::limits;
use githost::Result;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::engine::{Asked, Cycle, Engine, Stamp, Upkeep};

use super::{Chore, Commons, Front, Request, Shared, Watchers, Work};

pub(super) struct Loop {
    /// These two first, so that their threads have ended before anything else is dropped.
    pub testers: Testers,
    pub upkeep: Upkeep,
    /// To this loop itself.
    pub outbox: mpsc::WeakSender<Request>,
    pub engine: Engine,
    pub inbox: mpsc::Receiver<Request>,
    pub watchers: Watchers,
    pub changed: watch::Sender<()>,
    /// To models. They end with the loop.
    pub calls: JoinSet<()>,
    /// What [`Commons::start_mark`] was last made to say.
    pub is_marked: Option<bool>,
    /// For those, and for its timer.
    pub runtime: tokio::runtime::Handle,
    pub shared: Arc<Shared>,
    pub name: ColonyName,
    pub commons: Commons,
}

impl Loop {
    pub fn run(&mut self) -> Result<()> {
        // Tests may be due from before a restart.
        self.cycle(Vec::new())?;
        while let Some((jobs, chores)) = self.next_work() {
            let urgent = std::mem::take(&mut *self.shared.urgent.lock());
            if !urgent.is_empty() {
                self.cycle(urgent.into_iter().map(Work::Job).collect())?;
            }
            self.shared
                .archivists
                .lock()
                .drain(..)
                .for_each(|sender| drop(sender.send(self.engine.archive())));
            self.cycle(jobs)?;
            for chore in chores {
                match chore {
                    Chore::Repack(listener) => self.upkeep.repack(&mut self.engine, listener)?,
                    Chore::Settle(settled) => {
                        self.upkeep.settle(&mut self.engine)?;
                        let _ = settled.send(self.engine.stillness());
                    }
                }
            }
            self.upkeep.tend(&mut self.engine)?;
        }
        if self.shared.is_abandoned.load(Ordering::SeqCst) {
            Ok(())
        } else {
            self.upkeep.settle(&mut self.engine)
        }
    }

    /// What has queued, after sleeping until there is something to do. `None` once told to stop.
    fn next_work(&mut self) -> Option<(Vec<Work>, Vec<Chore>)> {
        let (mut requests, now) = (Vec::new(), now());
        let deadline = if self.engine.has_work() { Some(now) } else { self.engine.next_deadline(now) };
        *self.shared.idle_since.lock() =
            (deadline.is_none() && self.is_marked == Some(false)).then(std::time::Instant::now);
        let receive = self.inbox.recv_many(&mut requests, limits::CYCLE_PROPOSALS);
        let received = self.runtime.block_on(async {
            match deadline.map(|deadline| now.duration_until(deadline).try_into().unwrap_or_default()) {
                Some(Duration::ZERO) => futures_util::FutureExt::now_or_never(receive),
                Some(wait) => tokio::time::timeout(wait, receive).await.ok(),
                None => Some(receive.await),
            }
        });
        if received == Some(0) {
            return None;
        }
        let (mut jobs, mut chores) = (Vec::new(), Vec::new());
        for request in requests {
            match request {
                Request::Run(job) => jobs.push(job),
                Request::Chore(chore) => chores.push(chore),
                Request::Wake => {}
                Request::Stop => return None,
            }
        }
        Some((jobs, chores))
    }

    fn cycle(&mut self, jobs: Vec<Work>) -> Result<()> {
        let signer = self.commons.keys.signer();
        let stamp = Stamp { signer: &signer, committer: &self.commons.settings.committer, now: now() };
        let run_jobs = |cycle: &mut Cycle<'_>| {
            let mut replies = Vec::new();
            for work in jobs {
                match work {
                    Work::Job(job) => replies.push(job(cycle, &mut self.watchers)),
                    Work::Tried(tried) => cycle.finish_job(*tried)?,
                    Work::Heard(subject, reply) => cycle.hear(subject, reply)?,
                }
            }
            Ok::<_, githost::Error>(replies)
        };
        let (replies, records) = self.engine.cycle(stamp, run_jobs)?;
        let replies = replies?;
        self.start_outside_work();
        self.shared.journalled_bytes.store(self.engine.journalled_bytes(), Ordering::Relaxed);
        let mut quiet_since = self.shared.quiet_since.lock();
        let since = quiet_since.filter(|_| records.is_empty()).unwrap_or_else(std::time::Instant::now);
        *quiet_since = (!self.engine.is_testing() && self.calls.is_empty()).then_some(since);
        drop(quiet_since);
        if !records.is_empty() {
            *self.shared.front.write() = Front::of(self.engine.colony());
            self.changed.send_replace(());
        }
        self.commons.webhooks.tell(&self.name, self.engine.colony(), &records);
        self.watchers.tell(self.engine.colony(), &records);
        replies.into_iter().for_each(|reply| reply());
        Ok(())
    }

    pub fn want_residents(&self, count: u32) {
        if self.commons.residents.borrow().get(&self.name).copied().unwrap_or(0) != count {
            self.commons.residents.send_modify(|wanted| {
                wanted.insert(self.name.clone(), count);
                wanted.retain(|_, count| *count > 0);
            });
        }
    }

    fn start_outside_work(&mut self) {
        let policy = &self.engine.colony().policy;
        self.want_residents(policy.agents.builtin);
        let has_own_work = policy.tests.runs_tests()
            || policy.models().next().is_some()
            || self.engine.colony().upstream.is_some();
        if self.is_marked.replace(has_own_work) != Some(has_own_work) {
            let mark = self.commons.start_mark(&self.name);
            let _ = if has_own_work { std::fs::create_dir_all(mark) } else { std::fs::remove_dir(mark) };
        }
        while self.calls.try_join_next().is_some() {}
        for Asked { subject, model, prompt } in self.engine.take_calls() {
            let (models, outbox) = (self.commons.models.clone(), self.outbox.clone());
            let call = async move {
                let Some(model) = models.get(&model) else { unreachable!("the engine asks only these") };
                let reply = model.ask(&prompt).await;
                if let Some(outbox) = outbox.upgrade() {
                    let _ = outbox.send(Request::Run(Work::Heard(subject, reply))).await;
                }
            };
            self.calls.spawn_on(call, &self.runtime);
        }
        for job in self.engine.take_jobs() {
            let outbox = self.outbox.clone();
            self.testers.start(job, move |tried| match outbox.upgrade()?.try_reserve() {
                Ok(place) => {
                    place.send(Request::Run(Work::Tried(tried.into())));
                    None
                }
                Err(_) => Some(tried),
            });
        }
    }
}

/// To the millisecond, which is all that a note or a log needs.
pub(super) fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
