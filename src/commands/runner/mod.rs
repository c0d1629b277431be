//! `ft runner`: takes a colony's test runs from its server, and makes them in a jail on this machine.

mod line;
mod stock;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use colony::{ColonyName, Problem, ProblemKind};
use config::{Policy, SandboxSettings, limits};
use githost::wire::offload;
use hooks::certify::{Obstacle, Request, Tester, Workshop};
use line::Line;
use sandbox::Finished;
use sandbox::jail::Jail;
use service::dispatch::protocol::{Ask, Assignment, Step};
use stock::Stock;
use tokio::task::JoinSet;

use crate::cannot;
use crate::client::{Client, cache_folder};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The colony whose runner's token is in FT_TOKEN
    colony: ColonyName,
    /// How many runs to make at once
    #[arg(short = 'n', long, value_name = "N", default_value = "1")]
    runs: NonZero<u8>,
    /// For checkouts, and for what tests.setup installs [default: in ~/.cache/firetrident]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Who runs test commands, if this is started as root. Nothing else should use that id
    #[arg(long, value_name = "ID", default_value_t = SandboxSettings::default().user_id)]
    user_id: NonZero<u32>,
}

/// Makes one run at a time.
struct Place {
    line: Arc<Line>,
    jail: Arc<Result<Jail, sandbox::Error>>,
    folder: PathBuf,
    output: Output,
}

/// What a place keeps from one run to the next.
struct Bench {
    workshop: Workshop,
    stock: Stock,
    /// As in the assignments that it is good for.
    terms: (bool, u64),
}

pub async fn run(
    Arguments { colony, runs, folder, user_id }: Arguments,
    output: Output,
) -> Result<(), Problem> {
    let mut stop = std::pin::pin!(super::serve::stop_signal()?);
    let line = Arc::new(Line::new(Client::connect()?, &colony));
    // A wrong token is told of now, and a server that is away is waited for.
    if let Err(problem) = line.ask::<()>(&Ask::Hello).await
        && problem.kind != ProblemKind::Unavailable
    {
        return Err(problem);
    }
    // What one server's colony has installed must not serve another's of the same name.
    let server = line.client.login.url.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let folder = folder
        .map_or_else(|| cache_folder().map(|cache| cache.join("runner")), Ok)?
        .join(format!("{colony}@{server}"));
    let (folder, _lock) = take_folder(&folder)?;
    let jail = Arc::new(Jail::probe(&folder, &folder, user_id.get()));
    if let Err(cause) = &*jail {
        return Err(Problem::server(format!("no jail can be made on this machine: {cause}"))
            .then("allow user namespaces; see the manual's page on the jail"));
    }

    output.say(&format!("Waiting for test runs of {colony} from {}.", line.client.login.url));
    let mut places = JoinSet::new();
    for number in 0..runs.get() {
        places.spawn(
            Place { line: line.clone(), jail: jail.clone(), folder: folder.join(number.to_string()), output }
                .work(),
        );
    }
    tokio::select! {
        () = &mut stop => Ok(()),
        Some(ended) = places.join_next() => Err(ended.unwrap_or_else(cannot("go on"))),
    }
}

fn take_folder(path: &Path) -> Result<(PathBuf, std::fs::File), Problem> {
    let (folder, lock) = service::take_folder(path).map_err(|cause| match cause {
        githost::Error::Disk { action: "lock", .. } => {
            Problem::conflict(format!("another runner is using {}", path.display()))
                .then("give one runner more places with -n, or this one its own --folder")
        }
        cause => Problem::server(cause.to_string()),
    })?;
    Ok((folder.path_of(""), lock))
}

impl Place {
    /// Ends only with what waiting would not mend.
    async fn work(self) -> Problem {
        let (mut kept, mut trouble) = (None, None);
        loop {
            let turn = async {
                let Some(assignment) = self.line.ask::<Option<Assignment>>(&Ask::Take).await? else {
                    return Ok(());
                };
                let bench = self.bench_for(&assignment, kept.take())?;
                self.attend(assignment, kept.insert(bench).clone()).await
            };
            match turn.await {
                Ok(()) => trouble = None,
                Err(problem) if matches!(problem.kind, ProblemKind::Unavailable | ProblemKind::NotFound) => {
                    if trouble.replace(problem.message.clone()).as_ref() != Some(&problem.message) {
                        self.output.say(&format!("{}. Trying again.", problem.message));
                    }
                    tokio::time::sleep(limits::REOPEN_PAUSE).await;
                }
                Err(problem) => return problem,
            }
        }
    }

    fn bench_for(&self, assignment: &Assignment, kept: Option<Arc<Bench>>) -> Result<Arc<Bench>, Problem> {
        let terms = (assignment.setup_has_network, assignment.forgiven);
        let is_good = |bench: &Arc<Bench>| {
            bench.terms == terms
                && !bench.stock.is_bloated()
                && !bench.workshop.is_cancelled.load(Ordering::Relaxed)
        };
        if let Some(bench) = kept.filter(is_good) {
            return Ok(bench);
        }
        let stock = Stock::new(&self.folder).map_err(cannot("prepare for a run"))?;
        let mut workshop = Workshop::new(self.jail.clone(), self.folder.clone(), stock.large_files.clone());
        workshop.has_network = assignment.setup_has_network;
        Ok(Arc::new(Bench { workshop, stock, terms }))
    }

    /// Makes the run and reports it, unless the server stops wanting it.
    async fn attend(&self, assignment: Assignment, bench: Arc<Bench>) -> Result<(), Problem> {
        let (ticket, tree, started) = (assignment.ticket, assignment.tree, std::time::Instant::now());
        let (line, runtime, used) = (self.line.clone(), tokio::runtime::Handle::current(), bench.clone());
        let mut run = std::pin::pin!(offload(move || {
            let ask = |step| runtime.block_on(line.ask_encoded(&Ask::About(ticket, step)));
            used.stock.fetch(assignment.roots(), ask).map_err(|problem| {
                Obstacle::new(format!("its runner could not fetch the tree: {problem}"))
            })?;
            used.test(&assignment)
        }));
        let mut beat = std::pin::pin!(self.line.keep(ticket));
        let outcome = tokio::select! {
            outcome = &mut run => outcome,
            problem = &mut beat => {
                bench.workshop.is_cancelled.store(true, Ordering::Relaxed);
                let _ = run.await;
                return Err(problem);
            }
        };
        let ending = match &outcome {
            Ok(Finished { ending: sandbox::Ending::Exited(code), .. }) => format!("exited with {code}"),
            Ok(_) => "was stopped".into(),
            Err(obstacle) => format!("was not run: {}", obstacle.cause),
        };
        self.output
            .say(&format!("tree {tree:.12}, {:.1} s: the command {ending}", started.elapsed().as_secs_f32()));
        self.line.ask(&Ask::About(ticket, Step::Finish(outcome))).await
    }
}

impl Bench {
    fn test(&self, assignment: &Assignment) -> Result<Finished, Obstacle> {
        let Assignment { module, tree, time, setup_on, is_approved, ref files, .. } = *assignment;
        let unknown = |cause| {
            Obstacle::new(format!(
                "its runner cannot read the policy ({cause}); run the server's version of ft there"
            ))
        };
        let policy =
            Policy { tests: serde_json::from_str(&assignment.policy).map_err(unknown)?, ..Policy::default() };
        self.workshop.test(Request {
            policy: &policy,
            module,
            objects: &self.stock,
            tree,
            files,
            time,
            setup_on,
            is_approved,
        })
    }
}
