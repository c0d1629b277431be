use std::path::Path;
use std::sync::Arc;
use std::thread;

use std::time::Instant;

use agents::synthetic::Author;
use colony::{Caller, Problem, Role};
use config::{PolicyChange, Preset, Settings};
use githost::store::{Folder, LocalDisk, ObjectCache, Repository};
use githost::{Overlay, RefName};
use hooks::admit::{Options, admit};
use notes::Signer;
use serde::Serialize;
use service::engine::{Action, Cycle, Engine, Prepared, Stamp, Upkeep};
use service::{Index, Indexes};

use super::Rate;
use super::yardstick::fast_import_rate;
use crate::cannot;
use crate::output::Output;

/// How many landings each rate is taken over.
const WINDOW: usize = 50_000;

#[derive(Serialize)]
struct Report {
    landings: u64,
    first: Rate,
    last: Rate,
}

pub fn run(scratch: &Path, agents: usize, landings: usize, output: Output) -> Result<(), Problem> {
    let mut bench =
        Bench::open(&std::path::absolute(scratch).map_err(cannot("find the data folder"))?, agents)?;
    let window = WINDOW.min(landings / 2).max(1);
    let first = Rate::new(bench.land(window)?, fast_import_rate(scratch)?);
    output.say(&format!("At first: {first}."));
    bench.land(landings.saturating_sub(2 * window))?;
    let last = Rate::new(bench.land(window)?, fast_import_rate(scratch)?);
    let report = Report { landings: bench.engine.colony().tally.landed, first, last };
    output.show(&report, |Report { landings, first, last }| {
        format!("At first: {first}.\nAt {landings} landings: {last}.")
    })
}

struct Bench {
    engine: Engine,
    settings: Settings,
    signer: Signer,
    agents: Vec<Agent>,
    upkeep: Upkeep,
}

struct Agent {
    number: usize,
    caller: Caller,
    author: Author,
}

impl Agent {
    fn push(&mut self, repository: &Repository, index: &Index) -> Result<Prepared, Problem> {
        let ((head, objects), name) = (self.author.add_file(self.number)?, &self.caller.name);
        let mut objects = Overlay::with(repository, objects);
        let admission = admit(&mut objects, index, name, name.workspace("main")?, head, Options::default())?;
        index.warm(&objects, &admission.submission.patch.writes);
        let actions = vec![Ok(Action::Propose(Box::new(admission)))];
        Ok(Prepared {
            caller: self.caller.clone(),
            actions,
            objects: objects.into_additions(),
            is_atomic: false,
        })
    }
}

impl Bench {
    fn open(scratch: &Path, agents: usize) -> Result<Self, Problem> {
        let (settings, folder) = (Settings::default(), Folder::create(Arc::new(LocalDisk), scratch)?);
        let index = Indexes::new(folder.subfolder("index")?, &settings.storage).of(&"bench".parse()?)?;
        let engine = Engine::open(
            folder.subfolder("bench")?,
            &ObjectCache::new(&settings.storage),
            index,
            jiff::Timestamp::now(),
        )?;
        let (author, tip, objects) = Author::start(agents::synthetic::project::files())?;
        let agent = |number| {
            let caller = Caller { name: format!("a{number}").parse()?, role: Role::Agent };
            Ok(Agent { number, caller, author: author.clone() })
        };
        // While one cycle lands a push of each of so many, those of as many more are admitted.
        let agents = (0..2 * agents).map(agent).collect::<Result<_, Problem>>()?;
        let mut bench = Self {
            upkeep: Upkeep::new(settings.storage),
            engine,
            settings,
            signer: Signer::new(&[1; 32]),
            agents,
        };

        let local = PolicyChange { preset: Some(Preset::Local), ..PolicyChange::default() };
        let founded = bench.engine.colony().found(RefName::branch("main")?, &local)?;
        bench.cycle(|cycle| Ok(cycle.record(founded)?))?;
        let seed = Prepared {
            caller: Caller::admin(),
            actions: vec![Ok(Action::Seed { tip, older: Vec::new() })],
            objects,
            is_atomic: false,
        };
        bench.push(vec![seed])?;
        Ok(bench)
    }

    /// Makes at least `count` landings and checkpoints them all. Returns their rate.
    fn land(&mut self, count: usize) -> Result<f64, Problem> {
        let (started, before) = (Instant::now(), self.engine.colony().tally.landed);
        let (repository, index) = (self.engine.repository().clone(), self.engine.index().clone());
        let mut agents = std::mem::take(&mut self.agents);
        let (half, mut ready) = (agents.len() / 2, Vec::new());
        for _ in 0..count.div_ceil(agents.len()) {
            // As in the server, one agent's push is admitted on a worker while another's lands.
            for group in agents.chunks_mut(half) {
                let admit_all = || {
                    group
                        .iter_mut()
                        .map(|agent| agent.push(&repository, &index))
                        .collect::<Result<_, Problem>>()
                };
                ready = thread::scope(|scope| {
                    let worker = scope.spawn(admit_all);
                    self.push(std::mem::take(&mut ready))?;
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })?;
                self.upkeep.tend(&mut self.engine)?;
            }
        }
        self.push(ready)?;
        self.agents = agents;
        self.upkeep.settle(&mut self.engine)?;
        Ok((self.engine.colony().tally.landed - before) as f64 / started.elapsed().as_secs_f64())
    }

    fn push(&mut self, pushes: Vec<Prepared>) -> Result<(), Problem> {
        self.cycle(|cycle| {
            pushes.into_iter().flat_map(|push| cycle.push(push)).try_for_each(|applied| applied.map(drop))
        })?;
        while self.engine.has_work() {
            self.cycle(|_| Ok(()))?;
        }
        Ok(())
    }

    fn cycle(&mut self, work: impl FnOnce(&mut Cycle<'_>) -> Result<(), Problem>) -> Result<(), Problem> {
        let stamp =
            Stamp { signer: &self.signer, committer: &self.settings.committer, now: jiff::Timestamp::now() };
        self.engine.cycle(stamp, work)?.0
    }
}
