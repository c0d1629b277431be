//! The tests that a change may have to pass just before it lands, when there is no gate.

use std::collections::BTreeMap;
use std::sync::Arc;

use colony::{Code, Proposal, ProposalId, Reason, Run, RunKind, RunResult, Stage, text};
use config::limits;
use githost::{ObjectId, RepoPath, Result};
use hooks::certify::Tried;
use hooks::inspect::Inspection;

use crate::engine::Cycle;

#[derive(Default)]
pub struct Trials(BTreeMap<ProposalId, Trial>);

/// While it has no run, or is held, the change is in no lane.
struct Trial {
    run: Option<Arc<Run>>,
    is_held: bool,
    /// The versions of its changed reads that were tested.
    reads: Vec<(RepoPath, ObjectId)>,
    count: u32,
}

pub enum Clearance {
    /// With what its note is to say.
    Go(Option<notes::TestRun>),
    Wait,
    Back(Reason),
}

impl Trials {
    pub fn is_braking(&self) -> bool {
        self.0.values().any(|trial| trial.is_held)
    }
}

impl Cycle<'_> {
    pub(in crate::engine) fn clear(
        &mut self,
        proposal: &Proposal,
        inspection: &Inspection,
    ) -> Result<Clearance> {
        let (policy, doubts) = (self.colony.policy.clone(), inspection.doubts());
        let must_be_tested = doubts.iter().any(|doubt| doubt.is_hooked);
        if !policy.tests.runs_files() {
            return Ok(if must_be_tested {
                Clearance::Back(self.stale(inspection, "no test can show that your change still holds")?)
            } else {
                Clearance::Go(None)
            });
        }
        let earlier = self.tests.trials.0.remove(&proposal.id);
        let (run, count) = earlier.as_ref().map_or((None, 0), |trial| (trial.run.as_deref(), trial.count));
        let reads: Vec<_> = doubts.iter().map(|doubt| (doubt.path.clone(), doubt.now)).collect();
        let start = |cycle: &mut Self, kind, files| {
            cycle.start_trial(
                proposal,
                inspection,
                kind,
                files,
                Trial { run: None, is_held: false, reads: reads.clone(), count: count + 1 },
            )
        };

        let deciding = |cycle: &Self| {
            cycle.code.nearest_tests(cycle.objects(), inspection.writes(), limits::DECIDING_FILES, true)
        };
        let is_same_reads = earlier.as_ref().is_some_and(|trial| trial.reads == reads);

        if let Some(mut files) = self.braked(proposal, inspection) {
            // One run serves the brake and the reads.
            let reached = if reads.is_empty() { Vec::new() } else { deciding(self)? };
            if must_be_tested && reached.is_empty() {
                return Ok(Clearance::Back(self.stale(inspection, "no test reaches your change")?));
            }
            files =
                Vec::from_iter(files.into_iter().chain(reached).collect::<std::collections::BTreeSet<_>>());
            match run.filter(|_| is_same_reads).map(|run| (run.kind, run.result)) {
                Some((RunKind::Brake, RunResult::Passed)) => return Ok(Clearance::Go(run.map(Into::into))),
                Some((RunKind::Brake, _)) => {
                    self.tests
                        .trials
                        .0
                        .insert(proposal.id, Trial { run: None, is_held: true, reads, count: 0 });
                    return Ok(Clearance::Wait);
                }
                _ => return Ok(start(self, RunKind::Brake, files)),
            }
        }
        if let Some(run) = run.filter(|run| run.result == RunResult::Failed && run.kind != RunKind::Brake) {
            let reason = if run.kind == RunKind::Reads && !reads.is_empty() {
                self.stale(inspection, &format!("with your change {run}"))?
            } else {
                Reason::new(Code::TestsFailed, run.to_string())
            };
            return Ok(Clearance::Back(Reason {
                detail: format!("{}{}", run.detail(), reason.detail),
                ..reason
            }));
        }

        if !reads.is_empty() {
            let (tested, files) =
                (run.filter(|run| run.kind == RunKind::Reads && is_same_reads), deciding(self)?);
            match tested {
                Some(run) if run.result == RunResult::Passed => return Ok(Clearance::Go(Some(run.into()))),
                Some(run) if must_be_tested || run.result == RunResult::Error => {
                    return Ok(Clearance::Back(
                        self.stale(inspection, &format!("the tests could not decide: {run}"))?,
                    ));
                }
                Some(run) => return Ok(Clearance::Go(Some(run.into()))),
                None if files.is_empty() && must_be_tested => {
                    return Ok(Clearance::Back(self.stale(inspection, "no test reaches your change")?));
                }
                None if files.is_empty() => {}
                None if count >= limits::DECIDING_RUNS => {
                    return Ok(Clearance::Back(
                        self.stale(inspection, "it changed again each time that your change was tested")?,
                    ));
                }
                None => return Ok(start(self, RunKind::Reads, files)),
            }
        }

        let unchecked = |why: &str| {
            Clearance::Go(Some(notes::TestRun {
                kind: "quick".into(),
                result: "not_checked".into(),
                summary: why.into(),
                run: None,
                files: Vec::new(),
            }))
        };
        Ok(match run {
            Some(run) => Clearance::Go(Some(run.into())),
            None if policy.tests.quick_seconds == 0.0 || policy.tests.gate || proposal.reverts.is_some() => {
                Clearance::Go(None)
            }
            None if self.colony.testing.tested.is_none() => unchecked("trunk has no result yet"),
            None if self.tests.count(RunKind::Quick) >= limits::QUICK_RUNS => {
                unchecked("other changes were being checked")
            }
            None => match self.code.nearest_tests(
                self.objects(),
                inspection.writes(),
                limits::QUICK_FILES,
                false,
            )? {
                files if files.is_empty() => unchecked("it reaches no test"),
                files => start(self, RunKind::Quick, files),
            },
        })
    }

    /// The failing test files, if trunk is red and the change writes something that they load.
    fn braked(&self, proposal: &Proposal, inspection: &Inspection) -> Option<Vec<RepoPath>> {
        let red = self.colony.testing.red.as_ref().filter(|_| self.colony.brake_ends(self.now).is_some())?;
        let is_exempt = proposal.intent.id == red.repair || proposal.reverts.is_some();
        (!is_exempt && inspection.writes().iter().any(|write| red.holds_back(&write.path)))
            .then(|| red.files())
            .filter(|files| !files.is_empty())
    }

    fn stale(&self, inspection: &Inspection, why: &str) -> Result<Reason> {
        let reason = inspection.stale_reason(self.context())?;
        Ok(Reason { message: text::line(&format!("{}, and {why}", reason.message)), ..reason })
    }

    fn start_trial(
        &mut self,
        proposal: &Proposal,
        inspection: &Inspection,
        kind: RunKind,
        files: Vec<RepoPath>,
        trial: Trial,
    ) -> Clearance {
        let Ok(tip) = self.colony.tip() else { return Clearance::Go(None) };
        let job = self.tests.job(kind, self.colony, tip);
        (job.candidate, job.files) = (Some(inspection.candidate(proposal)), files);
        self.tests.trials.0.insert(proposal.id, trial);
        Clearance::Wait
    }

    pub(super) fn finish_trial(&mut self, Tried { run, .. }: Tried, is_current: bool) {
        for (id, _) in &run.proposals {
            if let Some(trial) = self.tests.trials.0.get_mut(id) {
                trial.run = is_current.then(|| run.clone());
            }
            self.put_back(*id);
        }
    }

    /// Lets go what the brake holds, once trunk is green or has been red too long.
    pub(in crate::engine) fn ease_brake(&mut self) {
        self.tests.trials.0.retain(|id, _| {
            self.colony.proposal(*id).is_some_and(|open| matches!(open.stage, Stage::Approved(_)))
        });
        if self.colony.brake_ends(self.now).is_none() {
            let held: Vec<_> =
                self.tests.trials.0.extract_if(.., |_, trial| trial.is_held).map(|(id, _)| id).collect();
            held.into_iter().for_each(|id| self.put_back(id));
        }
    }

    pub(super) fn put_back(&mut self, id: ProposalId) {
        if let Some(open) = self.colony.proposal(id).filter(|open| matches!(open.stage, Stage::Approved(_))) {
            self.lanes.push(self.colony, &open.proposal);
        }
    }
}
