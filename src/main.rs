//! `ft`: the server, and the commands that people and agents run against it.

mod client;
mod commands;
mod listener;
mod objects;
mod output;
mod server;

use std::process::ExitCode;

use agents::cannot;
use clap::Parser;
use commands::Command;
use output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A git host on which many coding agents land work on one trunk.
///
/// Commands reach the server at FT_URL with FT_TOKEN. Without those they use a saved `ft login`,
/// and then the admin token of the server in the default data folder.
#[derive(Parser)]
#[command(name = "ft", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

fn main() -> ExitCode {
    sandbox::jail::take_over_if_asked();
    let cli = Cli::parse();
    let output = Output { is_json: cli.json };
    // A worker ends once it has been idle a while, which is the time to hand free memory back.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .on_thread_stop(|| mimalloc::collect(true))
        .build();
    let run = |runtime: tokio::runtime::Runtime| {
        let outcome = runtime.block_on(cli.command.run(output));
        // A read of standard input cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        outcome
    };
    match runtime.map_err(cannot("start")).and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            output.fail(problem);
            ExitCode::FAILURE
        }
    }
}
