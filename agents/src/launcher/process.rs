//! One run of a program. When it ends, or is given up on, all that it has started ends too.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use colony::{Problem, text};
use config::limits;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::Program;
use super::transcript::{Tail, Transcript};
use crate::cannot;

/// The launcher's own access, which no program is handed.
const WITHHELD: [&str; 3] = ["FT_TOKEN", "FT_URL", "FT_DATA"];

/// The inner error says how the program failed.
pub async fn run(
    program: &Program,
    mut command: Command,
    folder: &Path,
    prompt: &str,
    transcript: &mut Transcript,
) -> Result<Result<(), String>, Problem> {
    /// How long a process that the program has left behind may keep its output open.
    const LINGERING: Duration = Duration::from_secs(1);
    let name = program.kind.name();
    WITHHELD.iter().fold(&mut command, |command, variable| command.env_remove(variable));
    command.current_dir(folder).env("PWD", folder).process_group(0);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().map_err(cannot(format!("start {name}")))?;
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    let (input, output, errors, mut complaints) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take(), Tail::default());
    transcript.begin_run();
    let status = {
        // A program that does not read its prompt has not failed by that.
        let write = async { input?.write_all(prompt.as_bytes()).await.ok() };
        let listen = async {
            let hear = each_line(output, |line| transcript.hear(&program.kind, line, folder));
            tokio::join!(write, hear, each_line(errors, |line| complaints.push(line)))
        };
        let wait = async {
            let status = tokio::time::timeout(program.timeout, child.wait()).await;
            drop(group);
            status
        };
        let (mut listen, mut wait) = (std::pin::pin!(listen), std::pin::pin!(wait));
        tokio::select! {
            _ = &mut listen => wait.await,
            status = &mut wait => {
                let _ = tokio::time::timeout(LINGERING, listen).await;
                status
            }
        }
    };
    let ending = match status.map(|status| status.map_err(cannot(format!("wait for {name}")))) {
        Err(_) => format!("had not finished after {} s (--timeout)", program.timeout.as_secs()),
        Ok(Err(problem)) => return Err(problem),
        Ok(Ok(status)) if !status.success() => format!("ended with {status}"),
        Ok(Ok(_)) if transcript.error.is_some() => "failed".into(),
        Ok(Ok(_)) if !transcript.is_complete(&program.kind) => "printed no result".into(),
        Ok(Ok(_)) => return Ok(Ok(())),
    };
    let said = transcript.error.clone().or(complaints.end()).or(transcript.plain.end());
    Ok(Err(format!(
        "{name} {ending}{}",
        said.map(|said| format!(": {}", text::line(&said))).unwrap_or_default()
    )))
}

async fn each_line(stream: Option<impl AsyncRead + Unpin>, mut hear: impl FnMut(&str)) {
    let (Some(mut stream), mut line) = (stream.map(BufReader::new), Vec::new()) else { return };
    while let Ok(1..) =
        (&mut stream).take(limits::PROGRAM_LINE_BYTES as u64).read_until(b'\n', &mut line).await
    {
        hear(&String::from_utf8_lossy(&line));
        line.clear();
    }
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}
