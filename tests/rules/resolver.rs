//! Overlapping edits, and the model that may merge them.

use colony::{Outcome, Verdict};
use config::Preset;
use notes::MergeRule;
use serde_json::json;

use crate::support::assert_says;
use crate::support::scenario::Scenario;

const BASE: &str = "top\n\nfirst\nsecond\n\nbottom\n";

/// Trunk has edited `first`, and the change that waits edits the line beside it.
fn clashing(change: &str) -> (Scenario, Outcome) {
    let colony = Scenario::with_files(&[("a.txt", BASE), ("b.txt", "b\n")]).with_models(&["merger"]);
    colony.set("merge.resolver_model", "merger");
    let late = colony.agent("bo").writes("a.txt", change);
    colony.agent("al").writes("a.txt", &BASE.replace("first", "FIRST")).land();
    let outcome = late.propose();
    (colony, outcome)
}

#[test]
fn a_resolution_that_keeps_both_edits_lands_even_after_trunk_moves_on() {
    let (colony, _) = clashing(&BASE.replace("second", "SECOND").replace("top", "TOP"));
    colony.agent("cy").writes("a.txt", &colony.text("a.txt").unwrap().replace("bottom", "BOTTOM")).land();
    assert_eq!(colony.answer_models(|_, _| json!({ "hunks": ["FIRST\nSECOND"] })), 1);
    assert_eq!(colony.text("a.txt").unwrap(), BASE.to_uppercase());
    let note = colony.note();
    assert_eq!((note.merges[0].rule, note.decisions[0].by.as_deref()), (MergeRule::Resolved, Some("merger")));
}

#[test]
fn a_resolution_that_loses_anything_sends_the_change_back() {
    for (hunks, fault) in [
        (json!(["first\nSECOND\n"]), "dropped or moved"),
        (json!(["FIRST\nsecond\n"]), "one side whole"),
        (json!(["FIRST\nsecond\nSECOND\n"]), "brought back"),
        (json!(["FIRST\nSECOND\nmore\n"]), "of its own"),
        (json!([]), "no way"),
    ] {
        let (colony, pending) = clashing(&BASE.replace("second", "SECOND"));
        colony.answer_models(|_, _| json!({ "hunks": hunks }));
        let Verdict::Returned(reason) = colony.outcome(pending.proposal).verdict else {
            panic!("{hunks} passed")
        };
        assert_says(&format!("{reason} {}", reason.detail), &["conflict", fault]);
    }
}

#[test]
fn a_repeated_edit_never_reaches_the_resolver() {
    let repeat = BASE.replace("first", "FIRST");
    for change in [repeat.clone(), repeat.replace("second", "SECOND"), repeat.replace("top", "TOP")] {
        let (colony, outcome) = clashing(&change);
        assert_eq!(
            (outcome.verdict.status(), colony.answer_models(|_, _| json!({}))),
            ("returned", 0),
            "{change}"
        );
    }
}

#[test]
fn a_resolved_change_is_reviewed_as_it_would_land() {
    let (colony, pending) = clashing(&BASE.replace("second", "SECOND"));
    colony.use_preset(Preset::Central);
    colony.answer_models(|_, _| json!({ "hunks": ["FIRST\nSECOND\n"] }));
    assert_eq!(colony.outcome(pending.proposal).verdict.status(), "waiting");
    let shown = colony.engine.borrow().colony().proposal(pending.proposal).unwrap().proposal.shown_writes();
    assert_says(&hooks::show_patch(&colony.repository(), &shown).unwrap(), &[" FIRST\n-second\n+SECOND"]);
}
