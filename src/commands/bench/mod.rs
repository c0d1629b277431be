//! Benchmarks on throwaway colonies, with syncs and signatures on. Each is measured against
//! `git fast-import` writing the same kind of commits in the same run.

mod load;
mod take;
mod writer;
mod yardstick;

use std::path::PathBuf;

use colony::Problem;
use load::Shape;
use serde::Serialize;

use crate::cannot;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Agents on their own connections push real packs, each with a new 2 KB file
    Push(Load),
    /// Agents propose new 2 KB files over MCP, each in its own folder
    Open(Load),
    /// Agents take an intent over MCP, read its file and two imports, and propose an edit
    Full(Load),
    /// What a take costs among 1,000 open intents and among 100,000
    Take(Common),
    /// The changes of `push` without the network: admission, the trunk writer, notes and checkpoints
    Writer {
        #[command(flatten)]
        common: Common,
        /// How many landings to make. The first and the last 50,000 are timed
        #[arg(long, default_value_t = 100_000)]
        landings: usize,
    },
}

#[derive(clap::Args)]
pub struct Load {
    #[command(flatten)]
    common: Common,
    /// How long to work for
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    seconds: u16,
    /// How many further clients fetch trunk, each once a second
    #[arg(long, default_value_t = 0)]
    fetchers: u16,
    /// Measure the running server or cluster instead, in a new colony of this name, which is then deleted
    #[arg(long, value_name = "NAME")]
    colony: Option<colony::ColonyName>,
    /// Set a policy key, such as tests.command=true, to see what that costs
    #[arg(long, value_name = "KEY=VALUE", value_parser = super::policy::assignment)]
    set: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct Common {
    /// How many agents work at once
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    agents: u16,
    /// Where to put the throwaway data, and so which disk to sync [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Leave that data there afterwards
    #[arg(long)]
    keep: bool,
}

/// A rate, and its ratio to `git fast-import`'s.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rate {
    per_second: f64,
    of_fast_import: f64,
    fast_import_per_second: f64,
}

impl Rate {
    fn new(per_second: f64, fast_import: f64) -> Self {
        Self {
            per_second: per_second.round(),
            of_fast_import: (per_second / fast_import * 100.0).round() / 100.0,
            fast_import_per_second: fast_import.round(),
        }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { per_second, of_fast_import, fast_import_per_second } = self;
        write!(
            out,
            "{per_second} landings a second, {of_fast_import}x git fast-import's {fast_import_per_second}"
        )
    }
}

pub async fn run(command: Command, output: Output) -> Result<(), Problem> {
    let common = match &command {
        Command::Push(load) | Command::Open(load) | Command::Full(load) => &load.common,
        Command::Take(common) | Command::Writer { common, .. } => common,
    };
    let parent = common.data.clone().unwrap_or_else(std::env::temp_dir);
    let mut scratch =
        tempfile::tempdir_in(&parent).map_err(cannot(format!("make a folder in {}", parent.display())))?;
    if common.keep {
        scratch.disable_cleanup(true);
        output.say(&format!("The data stays in {}.", scratch.path().display()));
    }
    let agents = common.agents.into();
    match command {
        Command::Push(load) => load::run(scratch.path(), Shape::Push, agents, &load, output).await,
        Command::Open(load) => load::run(scratch.path(), Shape::Open, agents, &load, output).await,
        Command::Full(load) => load::run(scratch.path(), Shape::Full, agents, &load, output).await,
        Command::Take(_) => take::run(agents, output),
        Command::Writer { landings, .. } => writer::run(scratch.path(), agents, landings, output),
    }
}
