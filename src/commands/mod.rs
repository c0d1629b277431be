//! A file for each command.

mod backup;
mod bench;
mod census;
mod cluster;
mod code;
mod colony;
mod connect;
mod credential;
mod demo;
mod export;
mod hook;
mod immune;
mod impact;
mod import;
mod intent;
mod invite;
mod key;
mod lesson;
mod login;
mod logout;
mod mcp;
mod migrate;
mod module;
mod new;
mod open;
mod pause;
mod policy;
mod propose;
mod recipe;
mod revert;
mod review;
mod rule;
mod run;
mod runner;
mod serve;
mod sim;
mod spend_cap;
mod status;
mod sync;
mod tests;
mod token;
mod upstream;
mod verify;
mod watch;
mod why;

use ::colony::{ColonyName, Problem};

use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the server
    Serve(serve::Arguments),
    /// Watch scripted agents land changes on a throwaway server
    Demo(demo::Arguments),
    /// Create an empty colony
    New(new::Arguments),
    /// Create a colony from a repository's branches and tags
    Import(import::Arguments),
    /// Copy a colony to a plain bare repository, with its notes and signers
    Export(export::Arguments),
    /// List, repack and delete colonies
    #[command(subcommand)]
    Colony(colony::Command),
    /// Save all of a running server's data to an archive
    Backup(backup::Backup),
    /// Make a data folder from such an archive
    Restore(backup::Restore),
    /// Copy a stopped server's data into a cluster, or a stopped cluster's into a data folder
    Migrate(migrate::Arguments),
    /// Show a cluster's nodes, and which colonies each writes
    Cluster,
    /// Run a colony's tests on this machine, with a runner's token
    Runner(runner::Arguments),
    /// Save a server's address and a token for later commands
    Login(login::Arguments),
    /// Forget the saved login
    Logout,
    /// Declare, read and steer the work that agents take
    #[command(subcommand)]
    Intent(intent::Command),
    /// Put agents to work on the open intents, each in its own clone
    Run(run::Arguments),
    /// Print or write the settings that connect an agent program to a colony
    Connect(connect::Arguments),
    /// Propose this clone's work, with the reads that its hook has recorded
    Propose(propose::Arguments),
    /// Record what an agent program has read, from its hook's payload on standard input
    Hook(hook::Arguments),
    /// Give git the token for a server, as its credential helper
    Credential(credential::Arguments),
    /// Sync with a repository on GitHub or another host, or show how the two stand
    Upstream(upstream::Arguments),
    /// List, approve and reject the lessons that agents leave
    #[command(subcommand)]
    Lesson(lesson::Command),
    /// Add, list and retract architecture rules
    #[command(subcommand)]
    Rule(rule::Command),
    /// Make one mechanical change everywhere, and to the changes in flight
    Recipe(recipe::Arguments),
    /// Undo a landing, with a new commit
    Revert(revert::Arguments),
    /// Show how trunk stands with its tests, the runs, and their logs
    Tests(tests::Arguments),
    /// Install, list and remove WASI modules: checks, recipes and tests
    #[command(subcommand)]
    Module(module::Command),
    /// Show what a change to a file reaches, and who works there
    Impact(impact::Arguments),
    /// Show how much of a colony's code is understood, and what is not
    Code(Named),
    /// Serve the colony's tools to an MCP client on standard input and output, as an agent of its own
    Mcp(mcp::Arguments),
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Add, list and remove SSH keys, or rotate the server's signing key
    #[command(subcommand)]
    Key(key::Command),
    /// Change, then print, a colony's policy
    Policy(policy::Arguments),
    /// See and decide the changes that wait for a person
    Review(review::Arguments),
    /// Show what review has learned: autonomy, detectors, antibodies and audits
    Immune(Named),
    /// Send sealed bad changes through review, and see where they go
    Vaccinate(Named),
    /// Set, then print, what a colony's model calls may cost
    SpendCap(spend_cap::Arguments),
    /// Say why a line exists
    Why(why::Arguments),
    /// Count a clone's commits and lines by agent, bot and person
    Census(census::Arguments),
    /// Sign a browser in to the dashboard, with a link that works once
    Open(open::Arguments),
    /// Print a code with which people open accounts
    Invite(invite::Arguments),
    /// Show how a colony stands
    Status(Named),
    /// Follow a colony's verdicts as they happen
    Watch(Named),
    /// Stop landing changes, while still taking them
    Pause(Named),
    /// Land changes again
    Resume(Named),
    /// Rebase this clone's unlanded commits onto trunk
    Sync(sync::Arguments),
    /// Check the seal and the signature of every landing
    Verify(verify::Arguments),
    /// Simulate agents on a repository's history, with the field, locks and merge queues
    Sim(sim::Arguments),
    /// Measure landings a second, beside `git fast-import`
    #[command(subcommand)]
    Bench(bench::Command),
}

#[derive(clap::Args)]
pub struct Named {
    /// The colony's name
    colony: ColonyName,
}

impl Named {
    /// The REST path of something in this colony.
    fn path(&self, rest: &str) -> String {
        format!("colonies/{}{rest}", self.colony)
    }
}

impl Command {
    pub async fn run(self, output: Output) -> Result<(), Problem> {
        match self {
            Self::Serve(arguments) => serve::run(arguments, output).await,
            Self::Demo(arguments) => demo::run(arguments, output).await,
            Self::Sim(arguments) => sim::run(arguments, output),
            Self::Open(arguments) => open::run(arguments, output).await,
            Self::Invite(arguments) => invite::run(arguments, output).await,
            Self::New(arguments) => new::run(arguments, output).await,
            Self::Import(arguments) => import::run(arguments, output).await,
            Self::Export(arguments) => export::run(arguments, output).await,
            Self::Colony(command) => colony::run(command, output).await,
            Self::Backup(arguments) => backup::backup(arguments, output).await,
            Self::Restore(arguments) => backup::restore(arguments, output),
            Self::Login(arguments) => login::run(arguments, output).await,
            Self::Migrate(arguments) => migrate::run(arguments, output).await,
            Self::Cluster => cluster::run(output).await,
            Self::Runner(arguments) => runner::run(arguments, output).await,
            Self::Logout => logout::run(output),
            Self::Intent(command) => intent::run(command, output).await,
            Self::Run(arguments) => run::run(arguments, output).await,
            Self::Connect(arguments) => connect::run(arguments, output).await,
            Self::Propose(arguments) => propose::run(arguments, output),
            Self::Hook(arguments) => hook::run(arguments, output).await,
            Self::Credential(arguments) => credential::run(arguments),
            Self::Upstream(arguments) => upstream::run(arguments, output).await,
            Self::Lesson(command) => lesson::run(command, output).await,
            Self::Rule(command) => rule::run(command, output).await,
            Self::Recipe(arguments) => recipe::run(arguments, output).await,
            Self::Revert(arguments) => revert::run(arguments, output).await,
            Self::Tests(arguments) => tests::run(arguments, output).await,
            Self::Module(command) => module::run(command, output).await,
            Self::Impact(arguments) => impact::run(arguments, output).await,
            Self::Code(colony) => code::run(colony, output).await,
            Self::Mcp(arguments) => mcp::run(arguments).await,
            Self::Token(command) => token::run(command, output).await,
            Self::Key(command) => key::run(command, output).await,
            Self::Policy(arguments) => policy::run(arguments, output).await,
            Self::Review(arguments) => review::run(arguments, output).await,
            Self::Immune(colony) => immune::show(colony, output).await,
            Self::Vaccinate(colony) => immune::vaccinate(colony, output).await,
            Self::SpendCap(arguments) => spend_cap::run(arguments, output).await,
            Self::Why(arguments) => why::run(arguments, output).await,
            Self::Census(arguments) => census::run(arguments, output),
            Self::Status(colony) => status::run(colony, output).await,
            Self::Watch(colony) => watch::run(colony, output).await,
            Self::Pause(colony) => pause::run(colony, "/pause", output).await,
            Self::Resume(colony) => pause::run(colony, "/resume", output).await,
            Self::Sync(arguments) => sync::run(arguments, output),
            Self::Verify(arguments) => verify::run(arguments, output).await,
            Self::Bench(command) => bench::run(command, output).await,
        }
    }
}
