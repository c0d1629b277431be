//! One agent's loop: take, try, propose, and try again within bounds.

use std::sync::Arc;
use std::time::Duration;

use colony::{Code, IntentId, IntentStatus, Problem, ProblemKind, Reason};
use config::limits;
use serde_json::{Value, json};
use service::ops::Standing;

use super::{Crew, Ending, Report, Step};
use crate::job::Job;
use crate::{Session, cannot};

/// Whatever makes the changes.
pub trait Worker: Send {
    /// `setback` is how the last try at this job ended.
    fn attempt(
        &mut self,
        shift: &Shift,
        job: &Job,
        setback: Option<&Setback>,
    ) -> impl Future<Output = Result<Attempt, Problem>> + Send;

    /// Saves what it has made and not landed, and says at which ref.
    fn shelve(&mut self, job: &Job) -> impl Future<Output = Result<Option<String>, Problem>> + Send;
}

pub enum Attempt {
    Proposed(Box<Standing>),
    Fell(Setback),
    /// With why the intent cannot be done as written.
    Impossible(String),
    /// The crew is stopping, or the intent is no longer held.
    BrokenOff,
}

pub enum Setback {
    Returned(Reason),
    /// With the model's last words.
    Unchanged(String),
    Failed(String),
    /// It has used up its share of the budget.
    Spent,
}

pub struct Shift {
    pub crew: Arc<Crew>,
    pub session: Session,
}

impl Shift {
    pub async fn run(self, mut worker: impl Worker) {
        let worked = async {
            while let Some(job) = self.next_job().await? {
                self.work(&mut worker, job).await?;
            }
            Ok(())
        };
        match worked.await {
            // A take that was given up on may still have got an intent.
            Ok(()) => drop(tokio::time::timeout(limits::SHUTDOWN_GRACE, self.call("release")).await),
            Err(problem) => {
                self.crew.stop(Ending::Failed(problem));
                drop(tokio::time::timeout(limits::REOPEN_PAUSE, self.call("release")).await)
            }
        }
    }

    /// `None` if the crew is stopped first.
    pub async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.crew.halted() => None,
            done = work => Some(done),
        }
    }

    async fn next_job(&self) -> Result<Option<Job>, Problem> {
        if self.crew.purse.is_empty() {
            self.crew.stop(Ending::Budget);
        }
        if self.crew.ending().is_some_and(|ending| ending != Ending::NoWork) {
            return Ok(None);
        } else if let Some(job) = self.unless_halted(self.take(json!({}))).await.transpose()?.flatten() {
            return Ok(Some(job));
        }
        self.report(None, Step::Idle);
        self.crew.state.lock().busy -= 1;
        let job = tokio::select! {
            job = self.await_job() => job?,
            () = self.crew.ended(|_| true) => None,
        };
        // The server may have leased an intent to this agent just as another found that none was left.
        let job = match job {
            None if self.crew.ending() == Some(Ending::NoWork) => self.take(json!({})).await?,
            job => job,
        };
        self.crew.state.lock().busy += usize::from(job.is_some());
        Ok(job)
    }

    async fn await_job(&self) -> Result<Option<Job>, Problem> {
        loop {
            if !self.crew.stays && self.crew.state.lock().busy == 0 && !self.is_work_to_come().await? {
                self.crew.stop(Ending::NoWork);
                return Ok(None);
            } else if let Some(job) = self.take(json!({ "wait": limits::TOOL_WAIT.as_secs() })).await? {
                return Ok(Some(job));
            }
        }
    }

    /// Whether an intent may come free with no person's help.
    async fn is_work_to_come(&self) -> Result<bool, Problem> {
        use IntentStatus::{Blocked, Held, Open, Proposed, Testing};
        let intents = self.session.status().await?.intents;
        let has = |status| intents.contains_key(&status);
        Ok(has(Open) || (has(Blocked) && [Held, Proposed, Testing].into_iter().any(has)))
    }

    async fn take(&self, arguments: Value) -> Result<Option<Job>, Problem> {
        let taken: Value = self.session.call("take", arguments).await?;
        (!taken["intent"].is_null())
            .then(|| serde_json::from_value(taken).map_err(cannot("read the intent")))
            .transpose()
    }

    /// The same intent, at trunk's tip, unless it is no longer to be had.
    pub async fn take_again(&self, intent: IntentId) -> Result<Option<Job>, Problem> {
        match self.take(json!({ "intentId": intent })).await {
            Err(problem) if problem.kind == ProblemKind::Conflict => Ok(None),
            taken => taken,
        }
    }

    async fn work(&self, worker: &mut impl Worker, mut job: Job) -> Result<(), Problem> {
        let has_failed = self.crew.state.lock().given_back.contains(&job.intent.id);
        let (mut setback, mut faults, mut races) =
            (None, if has_failed { limits::AGENT_TRIES - 1 } else { 0 }, 0);
        for number in 1.. {
            self.report(Some(&job), Step::Working(number));
            let attempt = match worker.attempt(self, &job, setback.as_ref()).await {
                Ok(attempt) => attempt,
                Err(problem) => return self.shelve(worker, &job).await.and(Err(problem)),
            };
            let next = match attempt {
                Attempt::Impossible(why) => return self.give_up(worker, &job, &why, true).await,
                Attempt::BrokenOff => break,
                Attempt::Fell(next) => next,
                Attempt::Proposed(verdict) => {
                    let Standing { status, reason, intent_id, .. } =
                        self.await_verdict(&job, *verdict).await?;
                    let Some(reason) = reason.filter(|it| status == "returned" && !it.code.is_blameless())
                    else {
                        return Ok(());
                    };
                    let Some(again) = self.take_again(intent_id).await? else { break };
                    job = again;
                    Setback::Returned(reason)
                }
            };
            let (why, cost) = match &next {
                // Another change has landed, so the colony is getting on. Whoever takes it next starts afresh.
                Setback::Returned(Reason {
                    code: Code::StaleRead | Code::Conflict | Code::PathConflict,
                    ..
                }) => {
                    races += 1;
                    if races > limits::AGENT_TRIES {
                        return self.call("release").await;
                    }
                    (String::new(), 0)
                }
                Setback::Spent => (String::new(), 0),
                Setback::Returned(reason) => (format!("its change came back: {reason}"), 1),
                Setback::Unchanged(words) => (format!("it changed nothing. {words}"), 2),
                Setback::Failed(why) => (why.clone(), 1),
            };
            faults += cost;
            if faults >= limits::AGENT_TRIES {
                let is_to_blame = self.crew.blames_intent(why.trim(), !matches!(next, Setback::Failed(_)));
                self.crew.state.lock().given_back.extend((!is_to_blame).then_some(job.intent.id));
                return self.give_up(worker, &job, why.trim(), is_to_blame).await;
            } else if matches!(next, Setback::Failed(_) | Setback::Unchanged(_)) {
                self.report(Some(&job), Step::Trouble(why.trim().into()));
                self.unless_halted(tokio::time::sleep(Duration::from_millis(100) * faults)).await;
            }
            setback = Some(next);
        }
        self.give_up(worker, &job, "it was broken off", false).await
    }

    async fn await_verdict(&self, job: &Job, mut verdict: Standing) -> Result<Standing, Problem> {
        let arguments =
            json!({ "proposalId": verdict.proposal_id, "wait": (job.silence_seconds / 2).clamp(1, 45) });
        while verdict.status == "pending"
            && let Some(later) = self.unless_halted(self.session.call("inbox", arguments.clone())).await
        {
            verdict = later?;
        }
        let mut state = self.crew.state.lock();
        *state.summary.verdicts.entry(verdict.status.clone()).or_default() += 1;
        if verdict.status != "returned" {
            state.failures = 0;
        }
        self.report(Some(job), Step::Verdict(verdict.clone().into()));
        Ok(verdict)
    }

    async fn give_up(
        &self,
        worker: &mut impl Worker,
        job: &Job,
        why: &str,
        escalates: bool,
    ) -> Result<(), Problem> {
        let draft = self.shelve(worker, job).await?.map(|name| format!("Its work so far is at {name}. "));
        let report = format!("{}{} gave up: {why}", draft.unwrap_or_default(), self.session.name);
        self.report(Some(job), Step::Trouble(report.clone()));
        let arguments = json!({ "intentId": job.intent.id, "report": report });
        if escalates && self.session.call::<Value>("escalate", arguments).await.is_ok() {
            self.crew.state.lock().summary.escalated.push(job.intent.id);
            return Ok(());
        }
        self.unless_halted(self.call("release")).await.unwrap_or(Ok(()))
    }

    async fn shelve(&self, worker: &mut impl Worker, job: &Job) -> Result<Option<String>, Problem> {
        let draft = worker.shelve(job).await?;
        let drafts = &mut self.crew.state.lock().summary.drafts;
        drafts.extend(draft.clone().filter(|draft| !drafts.contains(draft)));
        Ok(draft)
    }

    async fn call(&self, tool: &str) -> Result<(), Problem> {
        self.session.call::<Value>(tool, json!({})).await.map(drop)
    }

    fn report(&self, job: Option<&Job>, step: Step) {
        let intent = job.map(|job| (job.intent.id, job.intent.title.clone()));
        let _ = self.crew.reports.send(Report { agent: self.session.name.clone(), intent, step });
    }
}
