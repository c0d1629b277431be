//! Contests: several agents race one intent, and one change of theirs goes on to review.
//!
//! Each has a *place*: a copy of the intent under an id of its own, which is taken and proposed for like any
//! other. The first place is the intent itself. When the contest is decided, the winner moves there.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    AgentName, Code, Colony, Ending, Event, Finished, IntentId, Live, Parting, Problem, Progress, Proposal,
    Reason, Stage, Verdict,
};

impl Colony {
    /// The contest that a change for `intent` enters, by the id of its first place.
    pub fn contest_of(&self, intent: IntentId) -> Option<IntentId> {
        self.intent(intent)?.intent.places.first().copied()
    }

    pub fn entries(&self, contest: IntentId) -> impl Iterator<Item = &Arc<Proposal>> {
        let proposed = self.places(contest).filter_map(|place| match place.progress {
            Progress::Proposed(id) => self.proposal(id),
            _ => None,
        });
        proposed.filter(|open| open.stage == Stage::Entered).map(|open| &open.proposal)
    }

    /// When it is decided: as soon as nobody is still at work, and at the latest a set time after its first entry.
    pub fn contest_closes(&self, contest: IntentId) -> Option<Timestamp> {
        let first = self.entries(contest).map(|entry| entry.at).min()?;
        let is_awaited = self.places(contest).any(|place| matches!(place.progress, Progress::Held(_)));
        let patience = if is_awaited { self.policy.intents.contest_seconds } else { 0 };
        Some(first + SignedDuration::from_secs(patience.into()))
    }

    pub fn award(&self, contest: IntentId, winner: &Proposal, record: notes::Contest) -> Vec<Event> {
        let verdict = format!("{} by {} has won the contest for {contest}", winner.id, winner.agent);
        let reason = Reason::new(Code::LostContest, format!("{verdict}, {}", record.decided_by));
        let losers = self.entries(contest).filter(|entry| entry.id != winner.id);
        let mut events: Vec<_> = losers.map(|entry| entry.end(Verdict::Returned(reason.clone()))).collect();
        for place in self.places(contest) {
            if let Progress::Held(agent) = &place.progress {
                events.push(Event::Released { agent: agent.clone(), parting: Parting::Withdrawn });
            }
        }
        events.push(Event::Won { proposal: winner.id, contest, record: Arc::new(record) });
        events.extend(self.places(contest).skip(1).map(|place| {
            let ending = Ending::Withdrawn { by: AgentName::host(), why: verdict.clone() };
            Event::Finished(Arc::new(Finished { intent: place.intent.clone(), ending }))
        }));
        events
    }

    /// Whether another agent is at work on this contest, or has entered it.
    pub(crate) fn is_still_raced(&self, live: &Live) -> bool {
        let others =
            live.intent.places.iter().filter(|id| **id != live.intent.id).filter_map(|id| self.intent(*id));
        others.into_iter().any(|other| matches!(other.progress, Progress::Held(_) | Progress::Proposed(_)))
    }

    /// The intents that a person steers by steering `live`.
    pub(crate) fn steered_with<'a>(&'a self, live: &'a Live) -> Result<Vec<&'a Live>, Problem> {
        match live.intent.places.first() {
            None => Ok(vec![live]),
            Some(contest) if *contest == live.intent.id => Ok(self.places(*contest).collect()),
            Some(contest) => {
                let message = format!("{} is a place in the contest for {contest}", live.intent.id);
                Err(Problem::conflict(message).then(format!("give {contest} instead")))
            }
        }
    }

    fn places(&self, contest: IntentId) -> impl Iterator<Item = &Live> {
        let ids = self.intent(contest).into_iter().flat_map(|live| &live.intent.places);
        ids.filter_map(|id| self.intent(*id))
    }
}
