//! One run: the colony's own rules hand out the work, on a virtual clock. Only files and their contents are modelled.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use colony::{
    AgentName, Area, Caller, Code, Colony, Dated, Draft, Event, IntentId, Past, Patch, Problem, Reason,
    Record, Submission, TrunkPoint, Verdict,
};
use config::{Policy, limits};
use githost::{ObjectId, RepoPath, tree};
use jiff::{SignedDuration, Timestamp};

use super::workload::{Change, Workload};

/// How often, in seconds, a working agent makes some call.
const HEARTBEAT: u64 = 20;

#[derive(Clone, Copy, clap::Args)]
pub struct World {
    /// How long each run lasts
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    pub minutes: u64,
    /// The median time to make a change. One that is returned takes as long again
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    pub work_seconds: u32,
    /// One test run of a merge queue
    #[arg(long, default_value_t = 30)]
    pub test_seconds: u32,
    /// How many intents are kept unfinished for each agent. With few, those on busy files soon are all that is left
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..))]
    pub backlog: u8,
    /// The percentage of a change's files, beyond one, that its intent names
    #[arg(long, default_value_t = 80, value_parser = clap::value_parser!(u8).range(..=100))]
    pub foreseen: u8,
    /// The percentage of their imports that it reads
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u8).range(..=100))]
    pub read: u8,
}

pub struct Strategy {
    pub name: String,
    pub policy: Policy,
    /// Whether an intent also claims what its files import.
    pub locks_reads: bool,
    /// With a merge queue, how many changes one test run takes.
    pub batch: Option<usize>,
}

#[derive(Default)]
pub struct Totals {
    pub landings: u64,
    /// Seconds of work, on changes that have landed and that have gone back.
    pub useful: u64,
    pub redone: u64,
    /// Seconds that landed changes have waited for their verdicts.
    pub waited: u64,
}

#[derive(Clone, Copy)]
struct Task<'a> {
    change: &'a Change,
    seconds: u64,
    /// Seeds the draw of what it reads.
    seed: u64,
}

/// When it is finished, by whom, for what, and from which position of trunk.
type Attempt = (u64, usize, IntentId, u64);

pub struct Run<'a> {
    workload: &'a Workload,
    world: World,
    strategy: &'a Strategy,
    colony: Colony,
    /// Only tasks are drawn from this, so every strategy gets the same ones.
    random: fastrand::Rng,
    second: u64,
    names: Vec<AgentName>,
    tasks: HashMap<IntentId, Task<'a>>,
    idle: Vec<usize>,
    working: BinaryHeap<Reverse<Attempt>>,
    finished: VecDeque<Attempt>,
    /// What a merge queue is testing, and until when.
    testing: (Vec<Attempt>, u64),
    /// By file, the changes that have landed there, with their positions.
    landed: HashMap<&'a RepoPath, Vec<(u64, &'a Change)>>,
    totals: Totals,
}

impl<'a> Run<'a> {
    pub fn new(
        workload: &'a Workload,
        world: World,
        strategy: &'a Strategy,
        agents: usize,
        seed: u64,
    ) -> Result<Self, Problem> {
        let names = (0..agents).map(|number| format!("a{number}").parse()).collect::<Result<_, _>>()?;
        let (mut colony, (tasks, working, finished, testing, landed, totals)) =
            (Colony::default(), Default::default());
        colony.policy = strategy.policy.clone().into();
        colony.restore(Timestamp::UNIX_EPOCH + SignedDuration::from_millis(seed as i64));
        let (random, idle) = (fastrand::Rng::with_seed(seed), (0..agents).collect());
        let mut run = Self {
            workload,
            world,
            strategy,
            colony,
            random,
            second: 0,
            names,
            tasks,
            idle,
            working,
            finished,
            testing,
            landed,
            totals,
        };
        run.record([run.colony.seed(&Caller::admin(), ObjectId::NULL, Vec::new())?]);
        Ok(run)
    }

    pub fn play(mut self) -> Result<Totals, Problem> {
        for second in 0..60 * self.world.minutes {
            self.second = second;
            let now = self.now();
            if second.is_multiple_of(HEARTBEAT) {
                self.names.iter().for_each(|name| self.colony.hear_from(name, now));
            }
            let silent = self.colony.pass_time(now);
            self.record(silent);
            while self.working.peek().is_some_and(|Reverse((end, ..))| *end <= second) {
                self.finished.extend(self.working.pop().map(|Reverse(attempt)| attempt));
            }
            self.judge()?;
            self.declare()?;
            while let Some((agent, id)) = self
                .idle
                .last()
                .and_then(|agent| Some((*agent, self.colony.choose(&self.names[*agent], now)?)))
            {
                self.idle.pop();
                self.take(agent, id)?;
            }
        }
        Ok(self.totals)
    }

    fn declare(&mut self) -> Result<(), Problem> {
        while self.tasks.len()
            < (usize::from(self.world.backlog) * self.names.len()).min(limits::LIVE_INTENTS)
        {
            let change = &self.workload.changes[self.random.usize(..self.workload.changes.len())];
            // Near to log-normal: two in three lie within a factor of two of the median.
            let spread = (0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0;
            let (seconds, surest) = (
                (f64::from(self.world.work_seconds) * spread.exp2()).ceil() as u64,
                self.random.usize(..change.writes.len().max(1)),
            );
            let named = Vec::from_iter(
                change
                    .writes
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| self.random.u8(..100) < self.world.foreseen || *at == surest)
                    .map(|(_, (path, _))| path),
            );
            let locked = named
                .iter()
                .filter(|_| self.strategy.locks_reads)
                .flat_map(|path| &self.workload.files[*path].imports);
            let draft = Draft { title: "Change".into(), ..Draft::default() };
            let footprint = named.iter().copied().chain(locked).cloned().map(Area::from).collect();
            let (id, declared) = self.colony.declare_for(
                colony::Origin::Person(AgentName::admin()),
                draft,
                footprint,
                self.now(),
            )?;
            self.record([declared]);
            self.tasks.insert(id, Task { change, seconds, seed: self.random.u64(..) });
        }
        Ok(())
    }

    fn take(&mut self, agent: usize, id: IntentId) -> Result<(), Problem> {
        let footprint = &self.colony.live_intent(id, &Past::new())?.intent.footprint;
        let (files, policy) = (
            footprint.iter().filter_map(|area| self.workload.files.get(area.root())),
            &self.strategy.policy.field,
        );
        let near = files
            .clone()
            .filter(|_| policy.cochange_weight > 0.0)
            .flat_map(|file| file.companions.usual())
            .collect();
        let linked = files
            .filter(|_| policy.follows_imports())
            .flat_map(|file| file.imports.iter().chain(&file.importers));
        let took = self.colony.take(
            &self.names[agent],
            id,
            near,
            linked.take(limits::LISTED_FILES).cloned().collect(),
            self.now(),
        )?;
        self.record([took]);
        self.working.push(Reverse((self.second + self.tasks[&id].seconds, agent, id, self.totals.landings)));
        Ok(())
    }

    /// A merge queue turns a conflict away at once. It finds a stale read by its tests, and needs no further run to say whose that is.
    fn judge(&mut self) -> Result<(), Problem> {
        let Some(batch) = self.strategy.batch else {
            return std::mem::take(&mut self.finished)
                .into_iter()
                .try_for_each(|attempt| self.decide(attempt));
        };
        if self.testing.1 <= self.second {
            std::mem::take(&mut self.testing.0).into_iter().try_for_each(|attempt| self.decide(attempt))?;
            while let Some(attempt) = self.finished.pop_front_if(|_| self.testing.0.len() < batch) {
                if self.fault(attempt) == Some(Code::Conflict) {
                    self.decide(attempt)?;
                } else {
                    self.testing.0.push(attempt);
                    self.testing.1 = self.second + u64::from(self.world.test_seconds);
                }
            }
        }
        Ok(())
    }

    fn fault(&self, (_, _, id, base): Attempt) -> Option<Code> {
        let change = self.tasks[&id].change;
        let since = |path| {
            self.landed
                .get(path)
                .into_iter()
                .flatten()
                .rev()
                .take_while(move |(position, _)| *position > base)
        };
        let clashes = |path| {
            since(path).any(|(_, other)| !self.strategy.policy.merge.text || change.clashes_with(other, path))
        };
        if change.writes.iter().any(|(path, _)| clashes(path)) {
            return Some(Code::Conflict);
        }
        let mut random = fastrand::Rng::with_seed(self.tasks[&id].seed);
        change
            .reads
            .iter()
            .filter(|_| random.u8(..100) < self.world.read)
            .any(|path| since(path).next().is_some())
            .then_some(Code::StaleRead)
    }

    fn decide(&mut self, attempt @ (end, agent, id, base): Attempt) -> Result<(), Problem> {
        let (Task { change, seconds, .. }, name, head) =
            (self.tasks[&id], self.names[agent].clone(), Dated(0, ObjectId::NULL));
        let writes = Vec::from_iter(change.writes.iter().map(|(path, _)| tree::Change {
            path: path.clone(),
            before: None,
            after: None,
        }));
        let base = TrunkPoint { commit: ObjectId::NULL, position: base };
        let patch = Patch {
            head,
            base,
            base_tree: ObjectId::NULL,
            commits: Vec::new(),
            writes: writes.clone(),
            reads: Vec::new(),
            edits: Vec::new(),
        };
        let (proposal, events) = self.colony.propose(
            Submission { intent: Some(id), ..Submission::plain(name.workspace("main")?, name, patch) },
            self.now(),
        );
        self.record(events);
        let proposal = &self.colony.proposal(proposal).expect("it has just been made").proposal;
        let verdict = if let Some(code) = self.fault(attempt) {
            self.totals.redone += seconds;
            proposal.end(Verdict::Returned(Reason::new(code, "")))
        } else {
            let totals = &mut self.totals;
            (totals.landings, totals.useful, totals.waited) =
                (totals.landings + 1, totals.useful + seconds, totals.waited + self.second - end);
            change
                .writes
                .iter()
                .for_each(|(path, _)| self.landed.entry(path).or_default().push((totals.landings, change)));
            self.tasks.remove(&id);
            proposal.land(head, totals.landings, &writes, Vec::new())
        };
        self.record([verdict]);
        self.idle.push(agent);
        Ok(())
    }

    fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let consequences = self.colony.apply(&Record { at: self.now(), event });
            self.record(consequences);
        }
    }

    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_secs(self.second as i64)
    }
}
