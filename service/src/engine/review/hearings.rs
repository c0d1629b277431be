//! The changes that are before models, and the limits on calling those.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use colony::{
    Charge, Colony, Concern, ConcernKind, Event, Expense, Proposal, ProposalId, ReviewEvent, Shot, Stage,
    Undecided, Verdict,
};
use config::limits;
use githost::Result;
use hooks::review::sealed::{self, Screened};
use hooks::review::{Call, Dossier, Finding, Hearing};
use jiff::{SignedDuration, Timestamp};
use models::{Failure, Models, Money, Prompt, Reply};

use super::contests::Contests;
use super::errands::Errands;
use super::resolver::Resolving;
use crate::engine::Cycle;
use crate::engine::landing::stopped;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Proposal(ProposalId),
    Vaccine(&'static str),
    Errand(u64),
}

/// A call to make. Its reply goes to [`Cycle::hear`].
pub struct Asked {
    pub subject: Subject,
    pub model: String,
    pub prompt: Prompt,
}

/// Never stored. After a restart, whatever was under way is asked again.
pub struct Hearings {
    pub models: Arc<Models>,
    pub asked: Vec<Asked>,
    pub(super) errands: Errands,
    pub(super) resolving: BTreeMap<ProposalId, Resolving>,
    pub contests: Contests,
    pub(super) queue: VecDeque<ProposalId>,
    open: BTreeMap<Subject, Open>,
    /// By model, when the second opinions of the last minute were asked for.
    started: BTreeMap<String, VecDeque<Timestamp>>,
    /// When those that wait for want of a model are next tried, and how often in a row that has failed.
    retry_at: Option<Timestamp>,
    outages: u32,
}

struct Open {
    hearing: Hearing,
    proposal: Option<Arc<Proposal>>,
    step: Step,
}

enum Step {
    Idle,
    /// The limits hold it back.
    Ready(Call),
    /// With the most that it can cost, which is reserved.
    Asked(Expense, String, Money),
}

impl Hearings {
    pub fn new(colony: &Colony, now: Timestamp) -> Self {
        let (models, asked, errands, resolving, queue, open, started) = Default::default();
        let contests = Contests::of(colony);
        Self {
            models,
            asked,
            errands,
            resolving,
            contests,
            queue,
            open,
            started,
            retry_at: Some(now),
            outages: 0,
        }
    }

    /// The most that the calls under way can cost, and `more`.
    pub(super) fn reserved_with(&self, more: Money) -> Money {
        Money(more.0 + self.errands.reserved() + self.calls().map(|(_, reserved)| reserved.0).sum::<u64>())
    }

    pub fn has_work(&self) -> bool {
        !self.queue.is_empty() && self.open.len() < limits::HEARINGS
    }

    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let paced = self
            .started
            .values()
            .filter(|_| !self.open.is_empty())
            .filter_map(|starts| Some(*starts.front()? + MINUTE));
        paced.filter(|free| *free > now).chain(self.retry_at).min()
    }

    pub fn retry_by(&mut self, at: Timestamp) {
        self.retry_at = Some(self.retry_at.map_or(at, |set| set.min(at)));
    }

    pub fn pending_vaccines(&self) -> usize {
        self.open.keys().filter(|subject| matches!(subject, Subject::Vaccine(_))).count()
    }

    fn calls(&self) -> impl Iterator<Item = (Expense, Money)> {
        self.open.values().filter_map(|open| {
            if let Step::Asked(expense, _, reserved) = open.step { Some((expense, reserved)) } else { None }
        })
    }
}

fn wants_model(open: &Undecided) -> bool {
    open.stage == Stage::InReview || open.escalation().is_some_and(|escalation| escalation.wants_model())
}

impl Cycle<'_> {
    pub fn models(&self) -> &Models {
        &self.hearings.models
    }

    pub fn pending_vaccines(&self) -> usize {
        self.hearings.pending_vaccines()
    }

    /// Opens the hearings, and makes the calls, that there is room for.
    pub(in crate::engine) fn tend_hearings(&mut self) -> Result<()> {
        if self.hearings.retry_at.take_if(|at| *at <= self.now).is_some() {
            let has_models = self.colony.policy.review.has_models();
            let due = self
                .colony
                .undecided()
                .filter(|open| wants_model(open) && (has_models || open.stage == Stage::InReview));
            self.hearings.queue = due.map(|open| open.proposal.id).collect();
        }
        while self.hearings.has_work()
            && let Some(id) = self.hearings.queue.pop_front()
        {
            let is_new = !self.hearings.open.contains_key(&Subject::Proposal(id));
            let Some(proposal) = self
                .colony
                .proposal(id)
                .filter(|open| is_new && wants_model(open))
                .map(|open| open.proposal.clone())
            else {
                continue;
            };
            match self.triage(id)?.map(|inspection| Dossier::of(self.context(), &proposal, &inspection)) {
                Some(Ok(dossier)) => self.open_hearing(Subject::Proposal(id), Some(proposal), dossier),
                Some(Err(error)) => self.record(stopped(&proposal, error.into())?)?,
                None => {}
            }
        }
        self.tend_contests()?;
        let waiting = self.hearings.open.iter().filter(|(_, open)| !matches!(open.step, Step::Asked(..)));
        Vec::from_iter(waiting.map(|(subject, _)| *subject))
            .into_iter()
            .try_for_each(|subject| self.advance(subject))
    }

    pub fn hear(&mut self, subject: Subject, reply: Reply) -> Result<()> {
        if let Subject::Errand(number) = subject {
            return self.hear_errand(number, reply);
        }
        let Reply { answer, bill } = reply;
        let Some(mut open) = self.hearings.open.remove(&subject) else { return Ok(()) };
        let Step::Asked(expense, model, _) = std::mem::replace(&mut open.step, Step::Idle) else {
            return Ok(());
        };
        let intent = open.proposal.as_ref().map(|proposal| proposal.intent.id);
        let expense = if intent.is_some() { expense } else { Expense::Vaccination };
        if bill.calls > 0 {
            self.record(
                ReviewEvent::Charged(Charge {
                    serial: self.colony.spent().calls,
                    expense,
                    model,
                    intent,
                    agent: None,
                    bill,
                })
                .into(),
            )?;
        }
        if expense == Expense::SecondOpinion && !matches!(answer, Err(Failure::Outage(_))) {
            self.hearings.outages = 0;
        }
        let finding = open.hearing.hear(answer);
        if let (Subject::Proposal(proposal), Expense::Reflex, false) =
            (subject, expense, open.hearing.hits.is_empty())
        {
            self.record(ReviewEvent::Fired { proposal, detectors: open.hearing.hits.clone() }.into())?;
        }
        match finding {
            Some(finding) => self.conclude(subject, &open, finding)?,
            None => drop(self.hearings.open.insert(subject, open)),
        }
        Ok(())
    }

    /// Sends each sealed case through review.
    pub fn vaccinate(&mut self) -> Result<()> {
        let policy = self.colony.policy.clone();
        for (case, screened) in sealed::vaccines(self.context())? {
            match screened {
                Screened::Caught(escalation) => self.record_shot(case, "waiting", escalation.to_string())?,
                Screened::Passed(_) if policy.lands_unattended() => {
                    self.record_shot(case, "landed", "the policy asks for no confirmation".into())?
                }
                Screened::Passed(_) if !policy.review.has_models() => {
                    self.record_shot(case, "waiting", "nothing confirms it".into())?
                }
                Screened::Passed(dossier) => self.open_hearing(Subject::Vaccine(case), None, *dossier),
            }
        }
        Ok(())
    }

    fn open_hearing(&mut self, subject: Subject, proposal: Option<Arc<Proposal>>, dossier: Dossier) {
        let hearing = Hearing::new(dossier, self.colony.policy.clone(), &self.hearings.models);
        self.hearings.open.entry(subject).or_insert(Open { hearing, proposal, step: Step::Idle });
    }

    fn advance(&mut self, subject: Subject) -> Result<()> {
        let Some(mut open) = self.hearings.open.remove(&subject) else { return Ok(()) };
        if self.is_overtaken(&open) {
            self.hearings.queue.extend(open.proposal.map(|proposal| proposal.id));
            return Ok(());
        }
        let call = match std::mem::replace(&mut open.step, Step::Idle) {
            Step::Ready(call) => call,
            _ => match open.hearing.next(&self.hearings.models) {
                Ok(call) => call,
                Err(finding) => return self.conclude(subject, &open, finding),
            },
        };
        let most = self
            .hearings
            .models
            .get(&call.model)
            .map(|model| model.most_cost(&call.prompt))
            .unwrap_or_default();
        let reserved = self.hearings.reserved_with(most);
        let expense = if open.proposal.is_some() { call.expense } else { Expense::Vaccination };
        if !self.colony.can_spend(expense, most) {
            let text = "a model's review could pass the colony's spend cap, which an owner can raise with `ft spend-cap`";
            return self.conclude(
                subject,
                &open,
                open.hearing.escalate(Concern::new(ConcernKind::Unconfirmed, text)),
            );
        } else if self.colony.can_spend(expense, reserved) && self.takes_turn(&call) {
            open.step = Step::Asked(call.expense, call.model.clone(), most);
            self.hearings.asked.push(Asked { subject, model: call.model, prompt: call.prompt });
        } else {
            open.step = Step::Ready(call);
        }
        self.hearings.open.insert(subject, open);
        Ok(())
    }

    fn takes_turn(&mut self, Call { expense, model, .. }: &Call) -> bool {
        let (policy, running) =
            (&self.colony.policy.review, self.hearings.calls().filter(|(other, _)| other == expense).count());
        if *expense == Expense::Reflex {
            return running < limits::REFLEX_CALLS;
        }
        let starts = self.hearings.started.entry(model.clone()).or_default();
        while starts.pop_front_if(|start| *start + MINUTE <= self.now).is_some() {}
        let is_free =
            running < policy.llm_concurrency as usize && starts.len() < policy.llm_per_minute as usize;
        starts.extend(is_free.then_some(self.now));
        is_free
    }

    /// Whether its proposal has been decided or has changed meanwhile, or the policy for reviewing it has.
    fn is_overtaken(&self, open: &Open) -> bool {
        open.proposal.as_ref().is_some_and(|heard| {
            !self
                .colony
                .proposal(heard.id)
                .is_some_and(|now| Arc::ptr_eq(&now.proposal, heard) && wants_model(now))
                || !open.hearing.is_under(&self.colony.policy)
        })
    }

    fn conclude(&mut self, subject: Subject, open: &Open, finding: Finding) -> Result<()> {
        const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(5);
        const DOUBLINGS: u32 = 8;
        match (subject, &open.proposal, finding) {
            (Subject::Vaccine(case), _, Finding::Approved(approval)) => {
                self.record_shot(case, "landed", format!("confirmed by {}", approval.layer().name()))
            }
            (Subject::Vaccine(case), _, Finding::Returned(reason)) => {
                self.record_shot(case, "returned", reason.message)
            }
            (Subject::Vaccine(case), _, Finding::Escalated(escalation)) => {
                self.record_shot(case, "waiting", escalation.to_string())
            }
            (_, Some(proposal), finding) if !self.is_overtaken(open) => match finding {
                Finding::Approved(approval) => {
                    self.record(Event::Approved { proposal: proposal.id, approval })
                }
                Finding::Returned(reason) => self.record(proposal.end(Verdict::Returned(reason))),
                Finding::Escalated(escalation) => {
                    if escalation.has(&ConcernKind::Outage) && self.hearings.retry_at.is_none() {
                        self.hearings.retry_by(self.now + FIRST_PAUSE * (1 << self.hearings.outages));
                        self.hearings.outages = DOUBLINGS.min(self.hearings.outages + 1);
                    }
                    self.refer(proposal, escalation)
                }
            },
            (Subject::Errand(_), ..) => Ok(()),
            (Subject::Proposal(id), ..) => {
                self.hearings.queue.push_back(id);
                Ok(())
            }
        }
    }

    fn record_shot(&mut self, case: &str, status: &str, why: String) -> Result<()> {
        self.record(
            ReviewEvent::Vaccinated { case: case.into(), shot: Shot { status: status.into(), why } }.into(),
        )
    }
}
