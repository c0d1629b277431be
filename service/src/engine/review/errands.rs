//! Model calls outside a hearing: the resolver's, the judges' and the built-in agents'.

use std::collections::{BTreeMap, VecDeque};

use colony::{AgentName, Charge, Expense, IntentId, Problem, ProblemKind, ProposalId, ReviewEvent};
use githost::Result;
use hooks::review::Ballot;
use models::{Answer, Bill, Failure, Money, Prompt, Reply};

use super::{Asked, Subject};
use crate::engine::Cycle;

/// Never stored. After a restart, whatever was under way is asked again.
#[derive(Default)]
pub struct Errands {
    last: u64,
    /// Each with the most that it can cost, which is reserved.
    open: BTreeMap<u64, (Errand, Money)>,
    /// The limits hold these back.
    waiting: VecDeque<(Errand, Prompt)>,
}

pub struct Errand {
    pub purpose: Purpose,
    pub model: String,
    pub intent: IntentId,
}

pub enum Purpose {
    Resolve(ProposalId),
    /// For one of the judgings of a contest.
    Judge(u64, Ballot),
    Think(AgentName),
}

impl Purpose {
    fn expense(&self) -> Expense {
        match self {
            Self::Resolve(_) => Expense::Resolver,
            Self::Judge(..) => Expense::Judge,
            Self::Think(_) => Expense::Agent,
        }
    }
}

impl Errands {
    pub fn reserved(&self) -> u64 {
        self.open.values().map(|(_, most)| most.0).sum()
    }

    pub fn add(&mut self, errand: Errand, prompt: Prompt) {
        self.waiting.push_back((errand, prompt));
    }

    fn reserve(&mut self, errand: Errand, most: Money) -> u64 {
        self.last += 1;
        self.open.insert(self.last, (errand, most));
        self.last
    }

    fn running(&self) -> usize {
        self.open.values().filter(|(errand, _)| errand.purpose.expense() != Expense::Agent).count()
    }
}

impl Cycle<'_> {
    /// Reserves `most` for an agent's call. The number that it returns must be given to [`Self::pay`].
    pub fn reserve(
        &mut self,
        agent: &AgentName,
        intent: IntentId,
        model: &str,
        most: Money,
    ) -> Result<u64, Problem> {
        if !self.colony.can_spend(Expense::Agent, most) {
            return Err(Problem::conflict("the next model call could pass the colony's spend cap")
                .then("raise it with `ft spend-cap`"));
        } else if !self.colony.can_spend(Expense::Agent, self.hearings.reserved_with(most)) {
            return Err(Problem::new(ProblemKind::RateLimit, "calls under way could use up the spend cap"));
        }
        let errand = Errand { purpose: Purpose::Think(agent.clone()), model: model.into(), intent };
        Ok(self.hearings.errands.reserve(errand, most))
    }

    pub fn pay(&mut self, number: u64, bill: Bill) -> Result<Option<Errand>> {
        let Some((errand, _)) = self.hearings.errands.open.remove(&number) else { return Ok(None) };
        let charge = Charge {
            serial: self.colony.spent().calls,
            expense: errand.purpose.expense(),
            model: errand.model.clone(),
            intent: Some(errand.intent),
            agent: if let Purpose::Think(agent) = &errand.purpose { Some(agent.clone()) } else { None },
            bill,
        };
        self.record_all((bill.calls > 0).then(|| ReviewEvent::Charged(charge).into()))?;
        Ok(Some(errand))
    }

    /// Makes the calls that there is room for.
    pub(in crate::engine) fn tend_errands(&mut self) -> Result<()> {
        while self.hearings.errands.running() < self.colony.policy.review.llm_concurrency as usize
            && let Some((errand, prompt)) = self.hearings.errands.waiting.pop_front()
        {
            let expense = errand.purpose.expense();
            let refusal = match self.hearings.models.get(&errand.model).map(|it| (it, it.most_cost(&prompt)))
            {
                None => "is not in the server's settings",
                Some((model, _)) if prompt.bytes() > model.settings.prompt_bytes as usize => {
                    "cannot be shown so much"
                }
                Some((_, most)) if !self.colony.can_spend(expense, most) => "could pass the spend cap",
                Some((_, most)) if !self.colony.can_spend(expense, self.hearings.reserved_with(most)) => {
                    self.hearings.errands.waiting.push_front((errand, prompt));
                    break;
                }
                Some((_, most)) => {
                    let model = errand.model.clone();
                    let subject = Subject::Errand(self.hearings.errands.reserve(errand, most));
                    self.hearings.asked.push(Asked { subject, model, prompt });
                    continue;
                }
            };
            self.answer_errand(errand, Err(Failure::Unusable(refusal.into())))?;
        }
        Ok(())
    }

    pub(super) fn hear_errand(&mut self, number: u64, Reply { answer, bill }: Reply) -> Result<()> {
        self.pay(number, bill)?.map_or(Ok(()), |errand| self.answer_errand(errand, answer))
    }

    fn answer_errand(&mut self, errand: Errand, answer: Result<Answer, Failure>) -> Result<()> {
        match errand.purpose {
            Purpose::Resolve(id) => self.hear_resolver(id, errand.model, answer),
            Purpose::Judge(judging, ballot) => self.hear_judge(errand.intent, judging, ballot, answer),
            Purpose::Think(_) => Ok(()),
        }
    }
}
