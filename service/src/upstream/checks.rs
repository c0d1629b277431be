//! GitHub's checks on the published commit, as results from outside CI.

use colony::{AgentName, Caller, Colony, Problem, Role, TrunkPoint, Upstream};
use jiff::Timestamp;

use super::{Round, look};

/// The published commit whose checks have yet to end, and since when. Nothing newer is published meanwhile, or they might never.
pub fn awaited(colony: &Colony, upstream: &Upstream) -> Option<(TrunkPoint, Timestamp)> {
    let (at, since) = *upstream.published.back().filter(|_| upstream.address.counts_checks)?;
    let results = colony.testing.checked.get(&at.position).map(|checked| &checked.outside);
    let has_result = |name| results.is_some_and(|results| results.contains_key(name));
    let is_over = colony.testing.certified.is_some_and(|certified| certified.position >= at.position)
        || colony.policy.tests.required_checks.iter().all(has_result)
        || results.is_some_and(|results| results.values().any(|result| !result.passed));
    (!is_over).then_some((at, since))
}

impl Round<'_> {
    /// Those of the last commit are read until it is certified, since a check that has failed can be run again.
    pub(super) async fn count_checks(&self) -> Result<(), Problem> {
        let Some(github) = self.github.as_ref().filter(|_| self.address.counts_checks) else { return Ok(()) };
        let uncertified = look(self.runner, |colony, upstream| {
            let last = upstream.published.back().map(|(at, _)| *at);
            last.filter(|at| {
                colony.testing.certified.is_none_or(|certified| certified.position < at.position)
            })
        });
        let Some(at) = uncertified.await? else { return Ok(()) };
        let results = github.checks_of(at.commit).await?;
        self.runner
            .submit(move |cycle, _| {
                let host = Caller { name: AgentName::upstream(), role: Role::Reviewer };
                for (name, (passed, url)) in results {
                    let known =
                        cycle.colony().testing.checked.get(&at.position).and_then(|it| it.outside.get(&name));
                    if known.is_none_or(|known| known.passed != passed) {
                        cycle.record_all(
                            cycle.colony().report_result(&host, at, &name, passed, url.as_deref()).ok(),
                        )?;
                    }
                }
                Ok(cycle.record_all(cycle.colony().certify())?)
            })
            .await
    }
}
