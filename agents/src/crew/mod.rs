//! Agents that work side by side under one budget, until the work runs out or they are stopped.

mod purse;
mod shift;

use std::collections::BTreeMap;

use colony::{AgentName, IntentId, Problem};
use config::limits;
use models::Money;
use parking_lot::Mutex;
pub(crate) use purse::Purse;
use serde::Serialize;
use service::ops::Standing;
pub(crate) use shift::{Attempt, Setback, Shift, Worker};
use tokio::sync::{mpsc, watch};

pub struct Crew {
    pub(crate) purse: Purse,
    /// Whether its agents wait for more when the work runs out.
    stays: bool,
    ending: watch::Sender<Option<Ending>>,
    state: Mutex<State>,
    reports: mpsc::UnboundedSender<Report>,
}

#[derive(Default)]
struct State {
    busy: usize,
    /// Intents given up since the last proposal.
    failures: u32,
    /// Those that were given back for it.
    given_back: Vec<IntentId>,
    summary: Summary,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    NoWork,
    Budget,
    Interrupted,
    Failed(Problem),
}

/// What an agent has just done.
pub struct Report {
    pub agent: AgentName,
    pub intent: Option<(IntentId, String)>,
    pub step: Step,
}

pub enum Step {
    Idle,
    /// With the number of the try.
    Working(u32),
    Verdict(Box<Standing>),
    Trouble(String),
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// How many proposals have had each verdict.
    pub verdicts: BTreeMap<String, u32>,
    /// The intents that have been handed to a person.
    pub escalated: Vec<IntentId>,
    /// The refs at which unfinished work is kept.
    pub drafts: Vec<String>,
    pub usd: Money,
}

impl Crew {
    pub fn new(size: usize, budget: Option<Money>, stays: bool) -> (Self, mpsc::UnboundedReceiver<Report>) {
        let (reports, receiver) = mpsc::unbounded_channel();
        let state = Mutex::new(State { busy: size, ..State::default() });
        (
            Self { purse: Purse::new(budget, size), stays, ending: watch::Sender::new(None), state, reports },
            receiver,
        )
    }

    /// Has each agent save its work and give its intent back. Only the first reason counts, unless that is want of work.
    pub fn stop(&self, why: Ending) {
        self.ending.send_modify(|ending| {
            ending.take_if(|ending| *ending == Ending::NoWork);
            ending.get_or_insert(why);
        });
    }

    pub fn ending(&self) -> Option<Ending> {
        self.ending.borrow().clone()
    }

    pub fn summary(&self) -> Summary {
        Summary { usd: self.purse.spent(), ..self.state.lock().summary.clone() }
    }

    /// Ends once work in hand is to be broken off.
    pub(crate) async fn halted(&self) {
        self.ended(|ending| !matches!(ending, Ending::NoWork | Ending::Budget)).await
    }

    async fn ended(&self, counts: impl Fn(&Ending) -> bool) {
        let _ = self.ending.subscribe().wait_for(|ending| ending.as_ref().is_some_and(&counts)).await;
    }

    /// Counts an intent that was given up, and says whether that is the intent's doing, for all that is known.
    ///
    /// A program that is logged out fails at everything, and must not send the whole backlog to a person.
    fn blames_intent(&self, why: &str, has_answered: bool) -> bool {
        let mut state = self.state.lock();
        state.failures += 1;
        if state.failures >= limits::RUN_FAILURES {
            let message = format!(
                "{} times in a row an intent has been given up, the last time since {why}",
                state.failures
            );
            self.stop(Ending::Failed(Problem::conflict(message).then("mend that, and run again")));
        }
        state.failures <= limits::RUN_FAILURES && (has_answered || !state.summary.verdicts.is_empty())
    }
}
