use models::Money;
use parking_lot::Mutex;

/// A budget, shared out so that what all may spend at once stays within it.
pub struct Purse {
    budget: Option<Money>,
    state: Mutex<State>,
}

struct State {
    spent: u64,
    allowed: u64,
    /// The agents that hold no allowance.
    others: u64,
}

/// What one agent may spend for now. What it does not spend goes back when this is dropped.
pub struct Allowance<'a> {
    purse: &'a Purse,
    pub most: Option<Money>,
}

impl Purse {
    pub fn new(budget: Option<Money>, agents: usize) -> Self {
        Self { budget, state: Mutex::new(State { spent: 0, allowed: 0, others: agents as u64 }) }
    }

    pub fn spent(&self) -> Money {
        Money(self.state.lock().spent)
    }

    pub fn spend(&self, usd: Money) {
        self.state.lock().spent += usd.0;
    }

    pub fn is_empty(&self) -> bool {
        self.budget.is_some_and(|budget| self.spent() >= budget)
    }

    /// `None` if nothing is left that others have not been allowed.
    pub fn allow(&self) -> Option<Allowance<'_>> {
        let mut state = self.state.lock();
        let share = |budget: Money| {
            budget.0.saturating_sub(state.spent + state.allowed).div_ceil(state.others.max(1))
        };
        let most = self.budget.map(share);
        if most == Some(0) {
            return None;
        }
        (state.allowed, state.others) = (state.allowed + most.unwrap_or(0), state.others - 1);
        Some(Allowance { purse: self, most: most.map(Money) })
    }
}

impl Drop for Allowance<'_> {
    fn drop(&mut self) {
        let mut state = self.purse.state.lock();
        (state.allowed, state.others) = (state.allowed - self.most.unwrap_or_default().0, state.others + 1);
    }
}
