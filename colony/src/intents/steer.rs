//! Changing course: a person amends, withdraws or dismisses, and an agent escalates.

use std::sync::Arc;

use jiff::Timestamp;

use super::declare::find_cycle;
use super::{Amendment, Ending, Finished, Intent, Live, Past, Progress, Report, ReportKind, because};
use crate::{
    AgentName, Caller, Code, Colony, Event, IntentId, Parting, Problem, Reason, Right, Verdict, text,
};

impl Colony {
    /// Stops the work in flight, unless only the priority changes, and clears any report.
    pub fn amend(
        &self,
        caller: &Caller,
        id: IntentId,
        amendment: Amendment,
        past: &Past,
    ) -> Result<Vec<Event>, Problem> {
        caller.require(Right::Manage)?;
        let live = self.live_intent(id, past)?;
        amendment
            .after
            .iter()
            .flatten()
            .try_for_each(|dependency| self.check_dependency(*dependency, past))?;
        let intent = Intent::clone(&live.intent).amended(amendment)?;
        let links = |other| {
            if other == id {
                Some(&intent.after[..])
            } else {
                self.intent(other).map(|live| &live.intent.after[..])
            }
        };
        if find_cycle([id], links).is_some() {
            return Err(Problem::validation(format!("after: {id} would come, in the end, after itself"))
                .then("break the cycle"));
        }

        let (by, mut events) = (&caller.name, Vec::new());
        for live in self.steered_with(live)? {
            let (id, intent) = (live.intent.id, Intent { id: live.intent.id, ..intent.clone() });
            if !intent.asks_the_same_as(&live.intent) {
                events.extend(self.stop_work(live, Parting::Amended, format!("{by} amended {id}")));
                let is_reported = matches!(live.progress, Progress::Reported(_));
                events.extend(is_reported.then(|| Event::Dismissed { intent: id, by: by.clone() }));
            }
            let is_changed = intent != *live.intent;
            events.extend(is_changed.then(|| Event::Amended { intent: Arc::new(intent), by: by.clone() }));
        }
        Ok(events)
    }

    /// Stops the work in flight. What was to come after it waits for a person.
    pub fn withdraw(
        &self,
        caller: &Caller,
        id: IntentId,
        why: &str,
        past: &Past,
        now: Timestamp,
    ) -> Result<Vec<Event>, Problem> {
        caller.require(Right::Manage)?;
        let (live, by, why) = (self.live_intent(id, past)?, caller.name.clone(), text::line(why));
        let (steered, message) = (self.steered_with(live)?, format!("{by} withdrew {id}{}", because(&why)));
        let mut events: Vec<_> = steered
            .iter()
            .flat_map(|live| self.stop_work(live, Parting::Withdrawn, message.clone()))
            .collect();
        let text = format!("it comes after {id}, which was withdrawn");
        let report = Arc::new(Report { kind: ReportKind::Dependency, by: by.clone(), text, at: now });
        events.extend(
            self.intents.dependents_of(id).map(|intent| Event::Reported { intent, report: report.clone() }),
        );
        let ending = Ending::Withdrawn { by, why };
        let finished = |live: &Live| Finished { intent: live.intent.clone(), ending: ending.clone() };
        events.extend(steered.into_iter().map(|live| Event::Finished(Arc::new(finished(live)))));
        Ok(events)
    }

    /// Offers a reported intent again, as it is.
    pub fn dismiss(&self, caller: &Caller, id: IntentId, past: &Past) -> Result<Vec<Event>, Problem> {
        caller.require(Right::Decide)?;
        let steered = self.steered_with(self.live_intent(id, past)?)?.into_iter();
        let reported = steered.filter(|live| matches!(live.progress, Progress::Reported(_)));
        match Vec::from_iter(
            reported.map(|live| Event::Dismissed { intent: live.intent.id, by: caller.name.clone() }),
        ) {
            events if !events.is_empty() => Ok(events),
            _ => Err(Problem::conflict(format!("{id} has no report to dismiss"))
                .then("to drop the intent itself, withdraw it")),
        }
    }

    /// Reports that an intent cannot be done as written. No events means that it repeats its report.
    pub fn escalate(
        &self,
        agent: &AgentName,
        id: IntentId,
        report: &str,
        past: &Past,
        now: Timestamp,
    ) -> Result<Vec<Event>, Problem> {
        let live = self.live_intent(id, past)?;
        match &live.progress {
            Progress::Reported(report) if report.by == *agent && report.kind == ReportKind::Escalation => {
                return Ok(Vec::new());
            }
            Progress::Held(holder) if holder == agent => {}
            _ => {
                return Err(Problem::conflict(format!("you do not hold {id}"))
                    .then("call take with its intentId first"));
            }
        }
        let text = text::line(report);
        if text.is_empty() {
            return Err(Problem::validation("report is empty").then("say what stands in the way"));
        }
        let report = Arc::new(Report { kind: ReportKind::Escalation, by: agent.clone(), text, at: now });
        // The last agent in a contest speaks for all its places.
        let places =
            live.intent.places.iter().copied().filter(|place| *place != id && !self.is_still_raced(live));
        let reports =
            [id].into_iter().chain(places).map(|intent| Event::Reported { intent, report: report.clone() });
        Ok([Event::Released { agent: agent.clone(), parting: Parting::Escalated }]
            .into_iter()
            .chain(reports)
            .collect())
    }

    fn stop_work(&self, live: &Live, parting: Parting, message: String) -> Vec<Event> {
        let holder = self
            .field
            .holder_of(live.intent.id)
            .map(|agent| Event::Released { agent: agent.clone(), parting });
        let proposal = if let Progress::Proposed(id) = live.progress { self.proposal(id) } else { None };
        let returned =
            proposal.map(|open| open.proposal.end(Verdict::Returned(Reason::new(Code::Withdrawn, message))));
        holder.into_iter().chain(returned).collect()
    }
}
