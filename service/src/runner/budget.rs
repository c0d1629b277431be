//! Each agent's allowance of calls. It is charged before the colony's queue, so a greedy agent takes
//! no turn from an honest one.

use std::time::{Duration, Instant};

use colony::{AgentName, Problem, ProblemKind};
use config::AgentPolicy;
use foldhash::HashMap;

/// A fleet joins all at once, on one token.
const JOINS_PER_CALL: f64 = 250.0;

#[derive(Default)]
pub struct Budgets {
    /// For each agent, and whether for joins, the time until which its allowance is spent.
    spent_until: HashMap<(AgentName, bool), Instant>,
    /// The number of entries at which the settled ones are next dropped.
    sweep_at: usize,
}

impl Budgets {
    pub fn charge(
        &mut self,
        policy: &AgentPolicy,
        agent: &AgentName,
        is_join: bool,
        now: Instant,
    ) -> Result<(), Problem> {
        if policy.calls_per_second == 0.0 {
            return Ok(());
        }
        if self.spent_until.len() >= self.sweep_at {
            self.spent_until.retain(|_, until| *until > now);
            self.sweep_at = 1024 + 2 * self.spent_until.len();
        }
        let interval = Duration::from_secs_f64(policy.calls_per_second.max(1e-4).recip());
        let until = self.spent_until.entry((agent.clone(), is_join)).or_insert(now);
        let after = now.max(*until) + if is_join { interval.div_f64(JOINS_PER_CALL) } else { interval };
        match (after - now).checked_sub(interval * policy.call_burst).filter(|excess| !excess.is_zero()) {
            None => *until = after,
            Some(excess) => {
                let message = format!(
                    "{agent} is over its budget of {} calls a second (agents.calls_per_second)",
                    policy.calls_per_second
                );
                return Err(Problem::new(ProblemKind::RateLimit, message)
                    .retry_in(excess)
                    .then("wait retryAfterMs, and pass wait to take or inbox instead of polling"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_gets_its_burst_then_its_rate_and_costs_others_nothing() {
        let (mut budgets, start) = (Budgets::default(), Instant::now());
        let mut call = |name: &str, millis| {
            budgets.charge(
                &AgentPolicy::default(),
                &name.parse().unwrap(),
                false,
                start + Duration::from_millis(millis),
            )
        };
        assert_eq!((0..100).filter(|_| call("al", 0).is_ok()).count(), 20);
        assert_eq!(call("al", 100).unwrap_err().retry_after(), Some(Duration::from_millis(150)));
        assert!(call("bo", 100).is_ok());
        assert_eq!((1..=1000).filter(|millis| call("al", *millis).is_ok()).count(), 4);
    }
}
