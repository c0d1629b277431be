//! Certification, a red trunk, and the tests before a landing.

use std::sync::atomic::Ordering;

use colony::{AgentName, Caller, Dated, Judgement, Outcome, RunKind, RunResult, TestEvent, TrunkPoint};
use githost::Objects;
use hooks::History;

use crate::support::assert_says;
use crate::support::scenario::{File, Scenario};

const GOOD: &str = "export const limit = () => 10\n";
const BAD: &str = "export const limit = () => 99\n";
const TEST: &str =
    "import { limit } from './limit'\n// is ten: limit.ts has 10\n// is a constant: limit.ts has const\n";
const USER: &str = "import { limit } from './limit'\nexport const use = () => limit()\n";
const USER_TEST: &str = "import { use } from './use'\n// uses: use.ts has limit\n";

/// With a certified trunk.
fn tested(keys: &[(&str, &str)]) -> Scenario {
    let colony = Scenario::with_files(&[
        ("limit.ts", GOOD),
        ("limit.test.ts", TEST),
        ("use.ts", USER),
        ("use.test.ts", USER_TEST),
        ("notes.txt", "notes\n"),
    ]);
    colony.set("review.enabled", "false").set("tests.command", "suite");
    for (key, value) in keys {
        colony.set(key, value);
    }
    colony.run_tests();
    colony
}

const BY_FILE: (&str, &str) = ("tests.file_command", "suite");
const NO_QUICK_CHECK: (&str, &str) = ("tests.quick_seconds", "0");
const GATE: (&str, &str) = ("tests.gate", "true");

/// As git would print it, once the tests have had their say.
fn settled(colony: &Scenario, outcome: &Outcome) -> String {
    colony.run_tests();
    let verdict = colony.outcome(outcome.proposal).verdict;
    verdict.reason().map_or(verdict.status().into(), |reason| format!("{} {reason}", verdict.status()))
}

#[test]
fn only_the_newest_tip_is_tested_and_a_red_one_has_one_repair_until_it_is_green() {
    let colony = tested(&[]);
    assert_eq!(colony.certified(), colony.tip());
    (0..5).for_each(|number| drop(colony.agent("al").writes(&format!("{number}.txt"), "x\n").land()));
    assert_eq!(colony.run_tests(), [RunKind::Certify; 2]);
    let green = colony.tip();

    let bad = colony.agent("bo").writes("limit.ts", BAD).propose();
    colony.run_tests();
    colony.agent("al").writes("more.txt", "x\n").land();
    colony.run_tests();
    assert_eq!((colony.certified(), colony.intents().len()), (green, 1));
    let red = colony.testing().red.unwrap();
    assert_eq!(red.first_bad.as_ref().unwrap().proposal_id, bad.proposal);
    assert_eq!(red.failures[0].to_string(), "limit.test.ts > is ten");

    colony.agent("bo").writes("limit.ts", "export const limit = () => 100\n").land();
    colony.run_tests();
    assert_eq!((colony.certified(), colony.intents().len()), (colony.tip(), 0));
}

#[test]
fn a_break_anywhere_among_100_landings_is_found_in_7_steps_and_the_culprits_are_those_that_the_test_loads() {
    for place in [0, 37, 99] {
        let colony = tested(&[BY_FILE, NO_QUICK_CHECK]);
        let land = |number| {
            let path = if number == place { "limit.ts".into() } else { format!("{number}.txt") };
            colony.agent("al").writes(&path, BAD).propose().proposal
        };
        let landings: Vec<_> = (0..100).map(land).collect();
        let steps = colony.run_tests().iter().filter(|kind| **kind == RunKind::Bisect).count();
        let red = colony.testing().red.unwrap();
        assert!(steps <= 7, "{steps} steps");
        assert_eq!(red.first_bad.as_ref().unwrap().proposal_id, landings[place]);
        assert_eq!(Vec::from_iter(red.diagnosis.culprits.iter().map(|it| it.proposal_id)), [landings[place]]);
    }
}

#[test]
fn no_landing_is_blamed_if_the_last_green_commit_now_fails_too() {
    let colony = tested(&[("tests.auto_revert", "true")]);
    colony.suite.flakes.store(usize::MAX, Ordering::Relaxed);
    colony.agent("al").writes("a.txt", "x\n").land();
    assert_eq!(colony.run_tests(), [RunKind::Certify, RunKind::Bisect]);
    assert!(colony.testing().red.unwrap().first_bad.is_none() && colony.text("a.txt").is_some());
}

#[test]
fn a_flaky_test_is_recorded_and_opens_no_repair() {
    let colony = tested(&[]);
    colony.suite.flakes.store(1, Ordering::Relaxed);
    colony.agent("al").writes("a.txt", "x\n").land();
    colony.run_tests();
    assert_eq!((colony.certified(), colony.intents().len()), (colony.tip(), 0));
    assert_eq!(colony.testing().flaky, [("limit.test.ts > is ten".into(), 1)].into());
}

#[test]
fn a_run_that_silently_loses_tests_certifies_nothing_until_a_person_accepts_it() {
    let colony = tested(&[]);
    colony.agent("al").writes("limit.test.ts", "// is ten: limit.ts has 10\n").land();
    colony.run_tests();
    let green = colony.tip();
    assert_eq!(colony.certified(), green, "a test that is deleted in the open is not lost");

    colony.agent("al").writes("ignored.txt", "use.test.ts\n").land();
    colony.run_tests();
    assert_eq!((colony.certified(), colony.testing().runs.back().unwrap().result), (green, RunResult::Lost));
    colony
        .cycle(|cycle| Ok(cycle.record(TestEvent::Reset { accepts: true, by: AgentName::host() }.into())?))
        .unwrap();
    colony.run_tests();
    assert_eq!((colony.certified(), colony.intents().len()), (colony.tip(), 0));
}

#[test]
fn deleting_the_test_that_fails_is_no_repair() {
    let colony = tested(&[]);
    let green = colony.tip();
    colony.agent("al").writes("limit.ts", BAD).land();
    colony.run_tests();
    colony.agent("al").writes("limit.test.ts", "// is a constant: limit.ts has const\n").land();
    colony.run_tests();
    colony.agent("al").writes("a.txt", "x\n").land();
    colony.run_tests();
    assert_eq!((colony.certified(), colony.intents().len()), (green, 1));
}

#[test]
fn tests_that_cannot_be_run_are_no_red_trunk_and_never_open_the_gate() {
    let colony = tested(&[]);
    let green = colony.tip();
    colony.suite.cannot_run.store(true, Ordering::Relaxed);
    colony.agent("al").writes("a.txt", "x\n").land();
    colony.run_tests();
    let held = colony.set(GATE.0, GATE.1).agent("al").writes("b.txt", "x\n").propose();
    assert_eq!(
        (settled(&colony, &held), colony.certified(), colony.intents().len()),
        ("pending".into(), green, 0)
    );

    colony.suite.cannot_run.store(false, Ordering::Relaxed);
    colony.wait(config::limits::RETEST_PAUSE);
    assert_eq!(settled(&colony, &held), "landed");
    assert_eq!(colony.certified(), colony.tip());
}

#[test]
fn the_quick_check_returns_a_change_that_breaks_a_test_but_not_for_a_flake_or_for_trunks_own_failure() {
    let colony = tested(&[BY_FILE, ("tests.brake", "false")]);
    let bad = colony.agent("al").writes("limit.ts", BAD).propose();
    assert_says(&settled(&colony, &bad), &["returned tests_failed", "limit.test.ts > is ten"]);

    colony.suite.flakes.store(1, Ordering::Relaxed);
    let good = colony.agent("al").writes("limit.ts", "export const limit = () => 100\n").propose();
    assert_eq!(settled(&colony, &good), "landed");
    assert_eq!(colony.note().tests.unwrap().result, "passed");

    colony.set("tests.quick_seconds", "0").agent("al").writes("limit.ts", BAD).land();
    colony.set("tests.quick_seconds", "2").run_tests();
    let innocent = colony.agent("bo").writes("limit.ts", "export const limit = () => 98\n").propose();
    assert_eq!(settled(&colony, &innocent), "landed");
    assert_eq!(colony.note().tests.unwrap().result, "not_checked");
}

#[test]
fn the_brake_holds_changes_to_what_failing_tests_load_unless_they_mend_them_and_lets_go_in_time() {
    let colony = tested(&[BY_FILE, NO_QUICK_CHECK]);
    colony.agent("al").writes("limit.ts", BAD).land();
    colony.run_tests();
    let held =
        colony.agent("bo").writes("limit.test.ts", &format!("{TEST}// more: use.ts has use\n")).propose();
    assert_eq!(settled(&colony, &held), "pending");
    colony.agent("cy").writes("notes.txt", "elsewhere\n").land();
    let mend = colony.agent("cy").writes("limit.ts", "export const limit = () => 100\n").propose();
    assert_eq!([settled(&colony, &mend), settled(&colony, &held)], ["landed"; 2]);

    colony.agent("al").writes("limit.ts", BAD).land();
    colony.run_tests();
    let held = colony.agent("bo").writes("limit.ts", "export const limit = () => 98\n").propose();
    assert_eq!(settled(&colony, &held), "pending");
    colony.wait(config::limits::BRAKE);
    assert_eq!(settled(&colony, &held), "landed");
}

#[test]
fn tests_decide_hooked_and_inferred_reads_of_a_file_that_has_changed() {
    let verdict = |keys: &[(&str, &str)], is_hooked: bool, files: &[(&str, &str)]| {
        let colony = tested(keys);
        let files: Vec<_> = files.iter().map(|(path, text)| (*path, File::Text(text))).collect();
        let late = colony.agent("al").commits(&files);
        let late = if is_hooked {
            late.with_option(&format!("hooked=limit.ts@{}", colony.entry("limit.ts").unwrap().id))
        } else {
            late
        };
        colony.agent("bo").writes("limit.ts", "export const limit = () => 100\n").land();
        settled(&colony, &late.propose())
    };
    let edit = ("use.ts", "import { limit } from './limit'\nexport const use = () => limit() + 1\n");
    let strict = ("use.test.ts", "import { use } from './use'\n// uses: limit.ts lacks 100\n");
    let keys = [BY_FILE, NO_QUICK_CHECK];
    for is_hooked in [false, true] {
        assert_eq!(verdict(&keys, is_hooked, &[edit]), "landed");
        assert_says(
            &verdict(&keys, is_hooked, &[edit, strict]),
            &["returned stale_read", "limit.ts", "use.test.ts > uses"],
        );
    }
    assert_eq!(verdict(&[], false, &[edit]), "landed");
    assert_says(&verdict(&[], true, &[edit]), &["returned stale_read"]);
    assert_says(
        &verdict(&keys, true, &[("notes.txt", "untested\n")]),
        &["returned stale_read", "no test reaches"],
    );
}

#[test]
fn the_gate_lands_only_trees_that_pass_and_returns_just_the_bad_changes() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..4 {
        let colony = tested(&[GATE]);
        let is_bad: Vec<_> = (0..24).map(|_| random.u8(..8) == 0).collect();
        let change = |(number, is_bad): (usize, &bool)| {
            let test = format!("// holds: limit.ts {} 10\n", if *is_bad { "lacks" } else { "has" });
            colony.agent(&format!("a{number}")).writes(&format!("n{number}.test.ts"), &test)
        };
        let agents: Vec<_> = is_bad.iter().enumerate().map(change).collect();
        let outcomes = colony.try_together(&Vec::from_iter(&agents)).unwrap();
        let runs = colony.run_tests();
        assert!(runs.iter().all(|kind| *kind == RunKind::Gate), "the gate's run also certifies: {runs:?}");
        for (outcome, is_bad) in outcomes.iter().zip(is_bad) {
            assert_says(
                &settled(&colony, outcome),
                &[if is_bad { "returned tests_failed" } else { "landed" }],
            );
        }
        assert_eq!(colony.certified(), colony.tip());
    }
}

#[test]
fn a_change_that_is_withdrawn_at_the_gate_takes_its_green_run_with_it() {
    let colony = tested(&[GATE]);
    let (needed, needy) = (
        colony.agent("al").writes("a.txt", "here\n"),
        colony.agent("bo").writes("a.test.ts", "// needs: a.txt has here\n"),
    );
    let outcomes = colony.try_together(&[&needed, &needy]).unwrap();
    let withdraw = |cycle: &mut service::engine::Cycle<'_>| {
        let reason = colony::Reason::new(colony::Code::Withdrawn, "it was withdrawn");
        let proposal = cycle.undecided(outcomes[0].proposal)?.proposal.clone();
        Ok(cycle.record(proposal.end(colony::Verdict::Returned(reason)))?)
    };
    colony.cycle(withdraw).unwrap();
    assert_says(&settled(&colony, &outcomes[1]), &["returned tests_failed"]);
}

#[test]
fn the_culprit_is_reverted_if_the_policy_says_so_and_cannot_come_back_as_it_was() {
    let colony = tested(&[("tests.auto_revert", "true")]);
    let culprit = colony.agent("al").writes("limit.ts", BAD).land();
    colony.agent("bo").writes("a.txt", "x\n").land();
    colony.run_tests();
    assert_eq!(
        (colony.text("limit.ts").unwrap(), colony.text("a.txt").unwrap()),
        (GOOD.into(), "x\n".into())
    );
    assert_eq!((colony.certified(), colony.intents().len()), (colony.tip(), 0));
    assert!(colony.note().reverts.is_some());
    assert_says(&culprit.verdict(), &["returned reverted"]);
    assert_says(&culprit.writes("b.txt", "stacked\n").verdict(), &["returned reverted"]);
}

#[test]
fn certified_waits_for_outside_ci_and_for_its_own_run_of_that_commit() {
    let colony = tested(&[("tests.required_checks", r#"["build"]"#)]);
    let first = colony.certified();
    let commits = ["a", "b", "c"]
        .map(|name| colony.agent("al").writes(name, "x\n").propose().verdict.commit().unwrap());
    let report = |commit, passed| {
        let report = |cycle: &mut service::engine::Cycle<'_>| {
            let position = cycle.index().position_of(Dated::from(&cycle.objects().commit(commit)?))?.unwrap();
            let at = TrunkPoint { commit, position };
            Ok(cycle.record(cycle.colony().report_result(&Caller::admin(), at, "build", passed, None)?)?)
        };
        colony.cycle(report).unwrap();
        colony.run_tests();
        colony.certified()
    };
    assert_eq!(report(commits[2], false), first);
    assert_eq!(report(commits[1], true), Some(commits[1]));
    assert_eq!(report(commits[0], true), Some(commits[1]));
}

#[test]
fn a_change_that_waits_for_a_person_is_tested_for_them() {
    let colony = tested(&[("review.enabled", "true")]);
    colony.use_preset(config::Preset::Central);
    let waiting = colony.agent("al").writes("limit.ts", BAD).propose();
    assert_eq!(colony.run_tests(), [RunKind::Review]);
    let tested = colony.cycle(|cycle| Ok(cycle.undecided(waiting.proposal)?.tested.clone())).unwrap();
    assert_eq!(tested.unwrap().result, RunResult::Failed);
    assert_eq!(
        colony.judge("owner", waiting.proposal, Judgement::Approve).unwrap().verdict.status(),
        "landed"
    );
}
