use std::io::Read as _;
use std::os::unix::process::CommandExt as _;
use std::process::{Command, Stdio};
use std::sync::Arc;

use agents::reads::{Payload, ReadLog};
use agents::{Session, landed};
use colony::{AgentName, Problem};
use config::limits;

use super::connect::{COLONY_SETTING, URL_SETTING};
use crate::cannot;
use crate::client::{Client, ColonyDoor, Login};
use crate::output::Output;

const ADVICE: &str = "Run `ft sync`, and read those files again, before you propose.";

#[derive(clap::Args)]
pub struct Arguments {
    /// Ask the server for heads-ups, for the next hook to pass on
    #[arg(long, hide = true)]
    ask: bool,
}

/// Always succeeds, since a hook that fails can stop its agent.
pub async fn run(Arguments { ask }: Arguments, output: Output) -> Result<(), Problem> {
    let ran = if ask { ask_for_news().await } else { record() };
    ran.unwrap_or_else(|problem| output.say(&format!("ft hook: {problem}")));
    Ok(())
}

fn record() -> Result<(), Problem> {
    let mut input = Vec::new();
    std::io::stdin()
        .take(limits::PROGRAM_LINE_BYTES as u64)
        .read_to_end(&mut input)
        .map_err(cannot("read the payload"))?;
    let payload = Payload::parse(&input)
        .ok_or_else(|| Problem::validation("this is no hook's payload, so no read is recorded"))?;
    let log = ReadLog::find(payload.folder())?;
    log.record(&payload.files())?;
    if let Some(reply) = payload.reply(|| log.take_news()) {
        Output { is_json: true }.show(&reply, |_| String::new())?;
    }
    if log.claim_turn_to_ask() {
        let mut asker = Command::new(std::env::current_exe().map_err(cannot("find this program"))?);
        asker.args(["hook", "--ask"]).current_dir(payload.folder()).process_group(0);
        asker
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(cannot("ask for heads-ups"))?;
    }
    Ok(())
}

/// Only in a clone that `ft connect` has set up. A launcher asks for its own agents.
async fn ask_for_news() -> Result<(), Problem> {
    let log = ReadLog::find(".".as_ref())?;
    let [url, colony] = [URL_SETTING, COLONY_SETTING].map(|key| log.git().query(&["config", "--local", key]));
    let Some((url, colony)) = url.zip(colony) else { return Ok(()) };
    let door = ColonyDoor { client: Client::new(Login::at(&url)?)?, colony: colony.parse()? };
    let (session, reads) = (
        Session::new(Arc::new(door), AgentName::anonymous()),
        log.reads(&landed::trunk_of(log.git(), "origin")?)?,
    );
    tokio::time::timeout(limits::HEARTBEAT, log.gather_news(&session, &reads, ADVICE))
        .await
        .map_err(cannot("reach the server"))?
        .map(drop)
}
