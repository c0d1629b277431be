mod board;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agents::crew::{Crew, Ending, Summary};
use agents::launcher::{self, Kind, Price, Program, Yard};
use agents::{Door, Session, builtin};
use board::Board;
use colony::text::{counted, listed};
use colony::{IntentStatus, Problem};
use futures_util::future::{join_all, try_join_all};
use githost::wire::offload;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use super::Named;
use crate::cannot;
use crate::client::{Client, ColonyDoor};
use crate::output::Output;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("worker").required(true))]
pub struct Arguments {
    #[command(flatten)]
    colony: Named,
    /// The agent program. `builtin` is a model from the server's settings, and needs no clone
    #[arg(long, group = "worker")]
    agent: Option<Agent>,
    /// Any other program: run by `sh -c` in the agent's clone, with the prompt on standard input
    #[arg(long, value_name = "CMD", group = "worker")]
    command: Option<String>,
    /// How many work at once
    #[arg(short, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    n: u16,
    /// Stop once this many dollars are spent
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<f64>,
    /// The model that the program is to use, and that its changes declare
    #[arg(long)]
    model: Option<String>,
    /// Dollars for a million tokens in and out, for a program that reports no cost
    #[arg(long, value_name = "IN,OUT", value_parser = price)]
    price: Option<Price>,
    /// Stop a program that has not finished one try after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Run this in each clone before its first intent, such as `npm ci`
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Where the clones are kept while it runs [default: the user's cache folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Wait for new intents instead of ending when none is left
    #[arg(long)]
    stay: bool,
    /// Further arguments for the program
    #[arg(last = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Agent {
    Claude,
    Codex,
    Gemini,
    Builtin,
}

#[derive(Serialize)]
struct Ran {
    ending: &'static str,
    #[serde(flatten)]
    summary: Summary,
}

pub async fn run(arguments: Arguments, output: Output) -> Result<(), Problem> {
    let (client, program) = (Client::connect()?, arguments.program()?.map(Arc::new));
    let Arguments { colony: Named { colony }, n, budget, dir, stay, .. } = arguments;
    let (url, token) = (client.git_url(&colony), client.login.token.clone());
    let door: Arc<dyn Door> = Arc::new(ColonyDoor { client, colony });
    if door.status().await?.tip.is_none() {
        return Err(Problem::conflict("the colony has no commits yet").then("push the first"));
    }
    let mut signals = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()]
        .into_iter()
        .map(|kind| signal(kind).map_err(cannot("listen for signals")))
        .collect::<Result<Vec<_>, _>>()?;
    let dir = dir.map_or_else(|| crate::client::cache_folder().map(|folder| folder.join("runs")), Ok)?;
    let yard = match program {
        Some(_) => Some(Arc::new(offload(move || Yard::open(&dir, &url, &token)).await?)),
        None => None,
    };
    let name = match program.as_ref().map(|program| &program.kind) {
        None => "builtin",
        Some(Kind::Shell(_)) => "command",
        Some(kind) => kind.name(),
    };
    let join = async |number| Session::join(door.clone(), &format!("{name}-{number}")).await;
    let sessions = try_join_all((1..=n).map(join)).await?;

    let (crew, mut reports) = Crew::new(n.into(), budget.map(Into::into), stay);
    let (crew, mut board) = (Arc::new(crew), Board::new(output));
    let start = |session| match program.clone().zip(yard.clone()) {
        Some((program, yard)) => tokio::spawn(launcher::work(crew.clone(), session, program, yard)),
        None => tokio::spawn(builtin::work(crew.clone(), session)),
    };
    let mut agents = join_all(sessions.into_iter().map(start));
    loop {
        let stops =
            futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv())));
        tokio::select! {
            biased;
            _ = stops => {
                board.say("Stopping: saving drafts, and giving intents back.");
                crew.stop(Ending::Interrupted);
            }
            Some(report) = reports.recv() => board.hear(report),
            _ = &mut agents => break,
            () = board.is_due() => board.draw(&crew.summary()),
        }
    }
    board.clear();
    let ending = match crew.ending() {
        None | Some(Ending::NoWork) => "no work is left",
        Some(Ending::Budget) => "the budget is spent",
        Some(Ending::Interrupted) => "it was interrupted",
        Some(Ending::Failed(_)) => "it has failed",
    };
    if crew.ending() == Some(Ending::NoWork)
        && let Some(held) =
            door.status().await.ok().and_then(|status| status.intents.get(&IntentStatus::Held).copied())
    {
        output.say(&format!(
            "Other agents hold {}. What a silent one holds comes free after agents.silence_seconds.",
            counted(held, "intent")
        ));
    }
    output.show(&Ran { ending, summary: crew.summary() }, |ran| {
        format!("Stopped, since {ending}. {}", describe(&ran.summary))
    })?;
    if let Some(Ending::Failed(problem)) = crew.ending() { Err(problem) } else { Ok(()) }
}

impl Arguments {
    /// `None` for the built-in agent.
    fn program(&self) -> Result<Option<Program>, Problem> {
        let kind = match self.agent {
            Some(Agent::Claude) => Kind::Claude,
            Some(Agent::Codex) => Kind::Codex,
            Some(Agent::Gemini) => Kind::Gemini,
            None => Kind::Shell(self.command.clone().unwrap_or_default()),
            Some(Agent::Builtin)
                if self.model.is_none() && self.setup.is_none() && self.arguments.is_empty() =>
            {
                return Ok(None);
            }
            Some(Agent::Builtin) => {
                return Err(Problem::validation("the built-in agent takes no --model, --setup or arguments")
                    .then("set its model with `ft policy COLONY --set agents.model=NAME`"));
            }
        };
        if matches!(kind, Kind::Codex | Kind::Gemini) && self.budget.is_some() && self.price.is_none() {
            return Err(Problem::validation(format!(
                "{} counts tokens and reports no cost, so --budget could not be kept",
                kind.name()
            ))
            .then("add --price IN,OUT, in dollars for a million tokens"));
        }
        let program = Program {
            kind,
            model: self.model.clone(),
            price: self.price,
            setup: self.setup.clone(),
            arguments: self.arguments.clone(),
            timeout: Duration::from_secs(self.timeout.into()),
            ft: std::env::current_exe().map_err(cannot("find this program"))?,
        };
        program.check().map(|()| Some(program))
    }
}

fn describe(Summary { verdicts, escalated, drafts, usd }: &Summary) -> String {
    let verdicts =
        Vec::from_iter(verdicts.iter().map(|(status, count)| format!("{count} {status}"))).join(", ");
    let mut text =
        format!("{}, for {usd}.", if verdicts.is_empty() { "Nothing proposed" } else { &verdicts });
    if !escalated.is_empty() {
        text +=
            &format!(" {} handed to a person: {}.", counted(escalated.len(), "intent"), listed(escalated));
    }
    text + &String::from_iter(drafts.iter().map(|name| format!("\nUnfinished work is at {name}")))
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .trim_start_matches('$')
        .parse()
        .ok()
        .filter(|usd| (0.0..1e9).contains(usd))
        .ok_or("write dollars, such as 12.50")
}

fn price(text: &str) -> Result<Price, &'static str> {
    let (input, output) = text.split_once(',').ok_or("write two prices, such as 1.25,10")?;
    Ok(Price { input: dollars(input)?, output: dollars(output)? })
}
