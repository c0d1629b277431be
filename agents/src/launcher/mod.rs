//! Runs an agent program in a clone of its own, and does for it all that takes the colony.

mod clones;
mod process;
mod program;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use clones::Clone;
pub use clones::Yard;
use colony::{Problem, ProblemKind, text};
use config::limits;
use githost::wire::offload;
use models::Money;
pub use program::{Kind, Price, Program};
use serde_json::json;
use transcript::Transcript;

use crate::Session;
use crate::crew::{Attempt, Crew, Ending, Setback, Shift, Worker};
use crate::job::Job;
use crate::reads::{self, ReadLog};

const RULES: &str = "Make this change in the files of the current folder, and nothing else. Do not commit or push: what you leave \
    changed is proposed for you. End with a short account of what you did, which becomes the commit message. After it, where they \
    apply, put a line that starts `Not verified:`, and one that starts `Lesson:` with a surprising fact about this code that would \
    have shortened your work. If the task cannot be done as written, do not work around it: say why, on a line that starts `Cannot:`.";

const ADVICE: &str =
    "Carry on. If your change rests on what has changed there, it will come back to you on top of that.";

struct Launcher {
    program: Arc<Program>,
    clone: Arc<Clone>,
    /// What the program has reported since this job began.
    transcript: Transcript,
    is_set_up: bool,
}

/// Works until the crew stops.
pub async fn work(crew: Arc<Crew>, session: Session, program: Arc<Program>, yard: Arc<Yard>) {
    let name = session.name.clone();
    match offload(move || Clone::make(yard, &name)).await {
        Ok(clone) => {
            let launcher = Launcher {
                program,
                clone: Arc::new(clone),
                transcript: Transcript::default(),
                is_set_up: false,
            };
            Shift { crew, session }.run(launcher).await
        }
        Err(problem) => crew.stop(Ending::Failed(problem)),
    }
}

impl Worker for Launcher {
    async fn attempt(
        &mut self,
        shift: &Shift,
        job: &Job,
        setback: Option<&Setback>,
    ) -> Result<Attempt, Problem> {
        let Some(allowance) = shift.crew.purse.allow() else {
            shift.crew.stop(Ending::Budget);
            return Ok(Attempt::BrokenOff);
        };
        let (clone, program) = (self.clone.clone(), self.program.clone());
        let spent_before = if setback.is_some() { self.transcript.usd(&program) } else { Money(0) };
        let worked = async {
            let prompt = self.prepare(job, setback).await?;
            let (command, folder) = (program.command(&self.transcript, allowance.most, job), &clone.folder);
            process::run(&program, command, folder, &prompt, &mut self.transcript).await
        };
        let ended = tokio::select! {
            ended = shift.unless_halted(worked) => ended,
            lost = keep_lease(&shift.session, job, &clone) => lost.err().map(Err),
        };
        shift.crew.purse.spend(Money(self.transcript.usd(&program).0.saturating_sub(spent_before.0)));
        // One that has died without reporting may have spent all that it was allowed.
        if matches!(ended, Some(Ok(Err(_)))) && program.kind == Kind::Claude && self.transcript.is_cut_short()
        {
            shift.crew.purse.spend(allowance.most.unwrap_or_default());
        }
        drop(allowance);
        let files = std::mem::take(&mut self.transcript.files);
        if !files.is_empty() {
            offload(move || ReadLog::find(&clone.folder)?.record(&files)).await?;
        }
        match ended.transpose()? {
            None => Ok(Attempt::BrokenOff),
            Some(_) if self.transcript.has_spent_share => Ok(Attempt::Fell(Setback::Spent)),
            Some(Err(failure)) => Ok(Attempt::Fell(Setback::Failed(failure))),
            Some(Ok(())) => match self.transcript.said("Cannot") {
                Some(why) => Ok(Attempt::Impossible(why)),
                None => shift.unless_halted(self.propose(shift, job)).await.unwrap_or(Ok(Attempt::BrokenOff)),
            },
        }
    }

    async fn shelve(&mut self, job: &Job) -> Result<Option<String>, Problem> {
        let (clone, intent, has_worked) = (self.clone.clone(), job.intent.clone(), self.is_set_up);
        offload(move || if has_worked { clone.save_draft(&intent) } else { Ok(None) }).await
    }
}

impl Launcher {
    /// Brings the clone to where the try starts, and returns its prompt.
    async fn prepare(&mut self, job: &Job, setback: Option<&Setback>) -> Result<String, Problem> {
        let (clone, base, token) = (self.clone.clone(), job.base.to_string(), job.git.token.clone());
        if setback.is_none() {
            self.transcript = Transcript::default();
            clone.forget_tries();
        }
        let resumes = self.transcript.session.is_some();
        let retried = setback.map(|_| job.intent.clone());
        let lost = offload(move || {
            if resumes {
                return clone.carry_to(&base, &token);
            }
            // A command may not be safe to run again on what it has half done.
            retried.iter().try_for_each(|intent| clone.set_aside(intent))?;
            clone.reset_to(&base, &token).map(|()| String::new())
        });
        let lost = lost.await?;
        if !self.is_set_up {
            self.set_up(job).await?;
        }
        let news = match setback {
            None => String::new(),
            Some(Setback::Returned(reason)) => {
                format!("Your change has come back. {reason}\n{}", reason.detail)
            }
            Some(Setback::Unchanged(_)) => "You left no file changed.".into(),
            Some(Setback::Failed(why)) => format!("The last try was cut short: {why}"),
            Some(Setback::Spent) => "The last try was paused.".into(),
        };
        let lost = if lost.is_empty() {
            lost
        } else {
            format!(" These edits of yours are gone, since trunk has changed their files:\n{lost}")
        };
        Ok(match (resumes, setback) {
            (true, Some(Setback::Returned(_))) => format!(
                "{news}\n\nThe folder now has trunk's newest files, with your other edits. Read each file named here again, and finish the task.{lost}\n"
            ),
            (true, _) => format!("{news} Go on with the task.\n"),
            (false, _) => format!("{}\n", [job.brief().as_str(), RULES, &news].join("\n\n").trim_end()),
        })
    }

    async fn set_up(&mut self, job: &Job) -> Result<(), Problem> {
        if let Some(script) = &self.program.setup {
            let (clone, mut transcript) = (self.clone.clone(), Transcript::default());
            let shell = Program {
                kind: Kind::Shell(script.clone()),
                arguments: Vec::new(),
                ..Program::clone(&self.program)
            };
            let ran = process::run(
                &shell,
                shell.command(&transcript, None, job),
                &clone.folder,
                "",
                &mut transcript,
            )
            .await?;
            ran.map_err(|failure| Problem::validation(failure).about("--setup"))?;
            offload(move || clone.adopt_setup()).await?;
        }
        self.is_set_up = true;
        Ok(())
    }

    async fn propose(&self, shift: &Shift, job: &Job) -> Result<Attempt, Problem> {
        let (clone, base) = (self.clone.clone(), job.base.to_string());
        let message = self.transcript.message(&self.program, &job.intent.title);
        let committed = offload(move || {
            let reads = ReadLog::find(&clone.folder)?.reads(&base)?;
            let trailers: String =
                reads.iter().map(|read| format!("FT-Hooked: {}\n", reads::spelled(read))).collect();
            clone.commit(&(message + &trailers))
        });
        let head = match committed.await {
            Ok(Some(head)) => head,
            Ok(None) => {
                return Ok(Attempt::Fell(Setback::Unchanged(text::line(&self.transcript.last_words))));
            }
            Err(problem) => {
                return Ok(Attempt::Fell(Setback::Failed(format!(
                    "its change cannot be committed: {problem}"
                ))));
            }
        };
        // The token for the push may have run out, and this also waits for a server that is restarting.
        let Some(renewed) =
            shift.take_again(job.intent.id).await?.filter(|it| it.intent.asks_the_same_as(&job.intent))
        else {
            return Ok(Attempt::BrokenOff);
        };
        let (clone, pushed) = (self.clone.clone(), head.clone());
        if let Err(problem) = offload(move || clone.push(&pushed, &renewed.git)).await {
            return Ok(Attempt::Fell(Setback::Failed(format!("its change was not taken: {problem}"))));
        }
        let arguments = json!({ "headSha": head, "intentId": job.intent.id, "keep": true, "wait": 1 });
        match shift.session.call("propose", arguments).await {
            Ok(verdict) => Ok(Attempt::Proposed(verdict)),
            Err(problem) if problem.kind == ProblemKind::Conflict => Ok(Attempt::BrokenOff),
            Err(problem) if problem.status() < 500 => {
                Ok(Attempt::Fell(Setback::Failed(format!("its change was not taken: {problem}"))))
            }
            Err(problem) => Err(problem),
        }
    }
}

/// Also gathers heads-ups for the program's hook. Ends once the intent is no longer held.
async fn keep_lease(session: &Session, job: &Job, clone: &Clone) -> Result<(), Problem> {
    loop {
        tokio::time::sleep(limits::HEARTBEAT.min(Duration::from_secs(job.silence_seconds.into()) / 3)).await;
        let (folder, base) = (clone.folder.clone(), job.base.to_string());
        let Ok(log) = offload(move || ReadLog::find(&folder).map(Arc::new)).await else {
            // The clone has yet to be checked out.
            session.call::<serde_json::Value>("check", json!({})).await?;
            continue;
        };
        let reader = log.clone();
        let reads = offload(move || reader.reads(&base)).await;
        if log.gather_news(session, &reads.unwrap_or_default(), ADVICE).await? != Some(job.intent.id) {
            return Ok(());
        }
    }
}
