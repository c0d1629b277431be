//! The note and the message of a landing, made from the colony's own record.

use colony::{AgentName, Approval, Proof, Proposal};
use githost::tree::Change;
use githost::{Commit, Mode};
use jiff::Timestamp;
use notes::{Decision, Note, Revalidation, RevalidationRule, TestRun};

use crate::lanes::Plan;
use crate::message::{self, Squashed};
use crate::review::{Approved, redact, redact_bytes};

/// What every landing has passed.
const CHECKS: [&str; 4] = ["innate", "read_set", "protected_paths", "path_collisions"];

pub fn note(approved: &Approved<'_>, now: Timestamp) -> Note {
    let Approved { proposal, approval, policy, inspection, tests } = approved;
    let plan = &inspection.plan;
    let Proposal { intent, patch, .. } = proposal;
    let clean = |text: &str| redact(text).into_owned();
    let (confirmation, answerable) = match approval {
        Approval::Person { name, .. } => {
            let verified = name.verifier().map(|provider| format!(", verified by {provider}"));
            (format!("approved by {name}{}", verified.unwrap_or_default()), Some(name.to_string()))
        }
        Approval::Model(given) => (given.rule.clone(), None),
        Approval::Proof(Proof::Rule(rule)) => (
            format!("it changes only how imports are spelled, as {rule} asks"),
            inspection.rule.as_ref().map(|rule| rule.approved_by.clone()),
        ),
        Approval::Proof(Proof::Comments) => ("it changes only comments and white space".into(), None),
        Approval::Proof(Proof::Reproduction) => {
            (format!("`{}` makes just this change", proposal.reproduces.as_deref().unwrap_or_default()), None)
        }
        Approval::Policy if proposal.is_upstreams() => ("it has been merged upstream".into(), None),
        Approval::Policy if !policy.review.enabled => ("review is off".into(), None),
        Approval::Policy if proposal.agent == AgentName::host() => ("tests.auto_revert".into(), None),
        Approval::Policy => (format!("preset {}", policy.preset), None),
    };
    let mut decisions = match approval {
        Approval::Model(given) => given.decisions.clone(),
        Approval::Person { why, accepted, .. } => {
            let decision = |outcome: &str, why: &str| Decision {
                layer: "person".into(),
                outcome: outcome.into(),
                by: answerable.clone(),
                why: clean(why),
                ..Decision::default()
            };
            vec![decision("accepted", &accepted.to_string()), decision("approved", why)]
        }
        Approval::Policy | Approval::Proof(_) => Vec::new(),
    };
    if plan.merges.iter().any(|merge| merge.rule == notes::MergeRule::Resolved) {
        let (layer, outcome, why) = ("resolver".into(), "merged".into(), "both edits are kept".into());
        decisions.insert(
            0,
            Decision { layer, outcome, why, by: proposal.resolver.clone(), ..Decision::default() },
        );
    }
    Note {
        version: Note::VERSION,
        proposal_id: proposal.id.to_string(),
        base: patch.base.commit,
        head: patch.head.1,
        landed_at: now,
        intent: notes::Intent {
            id: intent.id.to_string(),
            title: clean(&intent.title),
            why: clean(&intent.why),
        },
        agent: notes::Agent {
            name: proposal.agent.to_string(),
            model: proposal.model.as_deref().map(clean),
            model_known: proposal.model_known(),
            usage: proposal.usage.as_deref().copied(),
        },
        reads: [&patch.reads[..], &inspection.inferred].concat(),
        writes: plan.writes.iter().map(write).collect(),
        merges: plan.merges.clone(),
        revalidated: revalidated(plan, tests.as_ref()),
        reverts: proposal.reverts.map(|id| id.to_string()),
        upstream: proposal.joins.as_ref().map(|join| join.inbound.commit.1),
        contest: proposal.contest.as_deref().cloned(),
        tests: tests.clone(),
        rule: inspection.rule.clone(),
        recipe: proposal.recipe.as_ref().map(ToString::to_string),
        checks: CHECKS
            .map(String::from)
            .into_iter()
            .filter(|_| !proposal.is_upstreams())
            .chain(inspection.checks.clone())
            .collect(),
        decisions,
        confirmed_by: approval.layer().name().into(),
        confirmation,
        answerable,
        not_verified: clean(&proposal.not_verified),
        lesson: proposal.lesson.as_deref().map(clean),
    }
}

fn revalidated(plan: &Plan, tests: Option<&TestRun>) -> Vec<Revalidation> {
    let is_settled = tests.is_some_and(|run| run.result == "passed" && run.kind != "quick");
    let by_tests = plan.doubts.iter().filter(|_| is_settled);
    let others =
        plan.revalidated.iter().filter(|it| by_tests.clone().all(|doubt| doubt.path != it.path)).cloned();
    others
        .chain(by_tests.clone().map(|doubt| Revalidation {
            path: doubt.path.clone(),
            rule: RevalidationRule::Tests,
            blob: doubt.now,
        }))
        .collect()
}

fn write(Change { path, before, after }: &Change) -> notes::Write {
    let is_plain = [before, after].into_iter().flatten().all(|entry| entry.mode == Mode::File);
    notes::Write {
        path: path.clone(),
        before: before.map(|entry| entry.id),
        after: after.map(|entry| entry.id),
        mode: after.map(|entry| entry.mode).filter(|_| !is_plain),
    }
}

/// The agent's messages, then the host's trailers, ending in the seal of `note`.
pub fn message(approved: &Approved<'_>, commits: &[Commit], author: &[u8], note: &[u8]) -> Vec<u8> {
    let Proposal { id, intent, agent, patch, .. } = approved.proposal;
    let written: Vec<_> = message::authored(commits).map(|commit| redact_bytes(commit.message())).collect();
    let mut message = Squashed::new(written.iter().map(AsRef::as_ref));
    message.add_trailer(format!("FT-Proposal: {id}"));
    message.add_trailer(format!("FT-Intent: {}", intent.id));
    message.add_trailer(format!("FT-Agent: {agent}"));
    message.add_trailer(format!("{}: {}", notes::HEAD_TRAILER, patch.head.1));
    let agent = message::person(agent);
    let authors = message::authored(commits).map(|commit| commit.author().person()).chain([agent.as_bytes()]);
    for person in authors.filter(|person| *person != author) {
        message.add_trailer([b"Co-authored-by: ", person].concat());
    }
    if let Approval::Person { name, .. } = approved.approval {
        message.add_trailer(format!("Approved-by: {name}"));
    }
    message.add_trailer(format!("{}: {}", notes::SEAL_TRAILER, notes::seal(note)));
    message.to_bytes()
}
