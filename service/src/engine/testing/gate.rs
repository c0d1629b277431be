//! Takes approved changes through the gate, a round of runs at a time.

use std::sync::Arc;

use colony::{Approval, Code, Concern, ConcernKind, Proposal, Reason, RunKind, RunResult, Stage, Verdict};
use config::limits;
use githost::{IdMap, ObjectId, Result};
use hooks::certify::Tried;
use hooks::gate::{Chain, Mark, Search, Step};
use hooks::writer::Writer;
use jiff::Timestamp;

use crate::engine::Cycle;

#[derive(Default)]
pub struct Gate {
    queue: Vec<Arc<Proposal>>,
    /// By tree, its last run and how many have failed.
    results: IdMap<(Tried, u8)>,
    search: Search,
    /// After a run that could not be made. Nothing lands meanwhile.
    pub paused_until: Option<Timestamp>,
}

impl Gate {
    pub fn take_in(&mut self, tried: Tried, now: Timestamp) {
        if tried.run.result == RunResult::Error {
            self.paused_until = Some(now + limits::RETEST_PAUSE);
        } else {
            let failures = self.results.get(&tried.tree).map_or(0, |(_, failures)| *failures)
                + u8::from(tried.run.result != RunResult::Passed);
            self.results.insert(tried.tree, (tried, failures));
        }
    }

    pub fn forget(&mut self) {
        self.results.clear();
    }

    fn marks(&self, trees: &[ObjectId]) -> Vec<Mark> {
        let mark = |(tried, failures): &(Tried, u8)| {
            if tried.run.result == RunResult::Passed { Mark::Green } else { Mark::Red(*failures) }
        };
        trees.iter().map(|tree| self.results.get(tree).map_or(Mark::Untested, mark)).collect()
    }
}

impl Cycle<'_> {
    /// Whether `proposal` now waits at the gate. Otherwise it may land at once.
    pub(in crate::engine) fn stops_at_gate(&mut self, proposal: &Arc<Proposal>) -> bool {
        let is_waved_through =
            |stage: &Stage| matches!(stage, Stage::Approved(Approval::Person { passes_gate: true, .. }));
        let stops = self.colony.policy.tests.gate
            && !self.colony.proposal(proposal.id).is_some_and(|open| is_waved_through(&open.stage));
        if stops {
            self.tests.gate.queue.push(proposal.clone());
        }
        stops
    }

    /// Sends what waits at a gate that has been turned off back to the lanes.
    pub(in crate::engine) fn open_gate_if_off(&mut self) {
        if !self.colony.policy.tests.gate {
            std::mem::take(&mut self.tests.gate.queue).iter().for_each(|proposal| self.put_back(proposal.id));
        }
    }

    pub(in crate::engine) fn is_gate_due(&self) -> bool {
        let gate = &self.tests.gate;
        !gate.queue.is_empty()
            && self.tests.count(RunKind::Gate) == 0
            && gate.paused_until.is_none_or(|end| self.now >= end)
    }

    pub(in crate::engine) fn run_gate(&mut self, writer: &mut Writer<'_>) -> Result<()> {
        let policy = self.colony.policy.clone();
        let (width, retries) = (usize::from(policy.tests.gate_runs), policy.tests.retries);
        while self.is_gate_due() {
            let chain = Chain::of(self.context(), self.tests.gate.queue.iter())?;
            let first = self.tests.gate.queue[0].clone();
            if chain.links.first().is_none_or(|(proposal, _)| proposal.id != first.id) {
                // It cannot land even alone, and the writer's usual path says why.
                self.tests.gate.queue.remove(0);
                self.put_back(first.id);
                continue;
            }
            let trees = chain.trees();
            let step = self.tests.gate.search.step(&self.tests.gate.marks(&trees), width, retries);
            match step {
                Step::Land(last) => self.land_chain(writer, chain, last)?,
                Step::Refuse => self.refuse(&first, trees[0])?,
                Step::Test(probes) => {
                    self.tests.gate.results.retain(|tree, _| trees.contains(tree));
                    probes.into_iter().for_each(|last| self.probe(&chain, last));
                }
                // While that is made sure of, the others are tried without it.
                Step::Doubt => {
                    self.probe(&chain, 0);
                    let others = Chain::of(self.context(), self.tests.gate.queue.iter().skip(1))?;
                    let marks = self.tests.gate.marks(&others.trees());
                    if let Some(Step::Test(probes)) = (width > 1 && !marks.is_empty())
                        .then(|| self.tests.gate.search.step(&marks, width - 1, retries))
                    {
                        probes.into_iter().for_each(|last| self.probe(&others, last));
                    }
                }
            }
        }
        Ok(())
    }

    fn probe(&mut self, chain: &Chain, last: usize) {
        if let Ok(tip) = self.colony.tip() {
            self.tests.job(RunKind::Gate, self.colony, tip).candidate = Some(chain.candidate(last));
        }
    }

    /// The run that let them through is also trunk's result.
    fn land_chain(&mut self, writer: &mut Writer<'_>, mut chain: Chain, last: usize) -> Result<()> {
        let Some((tried, failures)) = self.tests.gate.results.swap_remove(&chain.trees()[last]) else {
            unreachable!("it is marked green")
        };
        chain.links.truncate(last + 1);
        self.tests.gate.queue.retain(|queued| chain.links.iter().all(|(landing, _)| landing.id != queued.id));
        self.tests.gate.search.learn(last + 1, 0);
        for (proposal, inspection) in chain.links {
            self.land_inspected(writer, &proposal, inspection, Some((&*tried.run).into()))?;
        }
        if failures > 0 {
            self.record(colony::TestEvent::Flaked("the test command, at the gate".into()).into())?;
        }
        let tip = self.colony.tip().ok().filter(|_| writer.tree() == tried.tree);
        tip.map_or(Ok(()), |at| self.judge_trunk(Tried { at, ..tried }))
    }

    /// A person may let a revert or a repair through, or a change after which fewer tests run.
    fn refuse(&mut self, proposal: &Proposal, tree: ObjectId) -> Result<()> {
        let Some((Tried { run, .. }, _)) = self.tests.gate.results.swap_remove(&tree) else {
            unreachable!("it is marked red")
        };
        self.tests.gate.queue.remove(0);
        self.tests.gate.search.learn(0, 1);
        let red = self.colony.testing.red.as_ref();
        if run.result == RunResult::Lost
            || proposal.reverts.is_some()
            || red.is_some_and(|red| red.repair == proposal.intent.id)
        {
            let text = format!("it passes the gate only on a person's word, since {run}");
            return self.refer(proposal, Concern::new(ConcernKind::Gate, text).into());
        }
        let trunk = red.map(|red| {
            format!("They fail on trunk too, so only a change that mends it can land: see {}.", red.repair)
        });
        let detail = format!(
            "{}{}",
            run.detail(),
            trunk.unwrap_or_else(|| format!("`ft tests <colony> --log {}` prints what they said.", run.id))
        );
        self.record(
            proposal
                .end(Verdict::Returned(Reason::new(Code::TestsFailed, run.to_string()).with_detail(detail))),
        )
    }
}
