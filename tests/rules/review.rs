use colony::Judgement;
use config::Preset;

use crate::support::scenario::Scenario;
use crate::support::{assert_says, lines};

#[test]
fn under_central_a_change_lands_only_with_a_person_and_its_note_names_them() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    colony.use_preset(Preset::Central);
    let waiting = colony.agent("al").writes("a", "1\n").propose();
    assert_eq!((waiting.verdict.status(), colony.text("a").unwrap()), ("waiting", "0\n".into()));
    assert_eq!(
        colony.judge("re", waiting.proposal, Judgement::Approve).unwrap().verdict.commit(),
        colony.tip()
    );
    assert_eq!(colony.note().decisions[0].by.as_deref(), Some("re"));
}

#[test]
fn a_protected_path_needs_a_person_even_with_review_off() {
    let colony = Scenario::with_files(&[("deploy/a", "0\n")]);
    colony.set("review.enabled", "false").set("review.protected_paths", "['deploy/**']");
    assert_eq!(
        colony.agent("al").deletes("deploy/a").verdict(),
        "waiting review: it changes protected paths: deploy/a"
    );
    colony.agent("bo").writes("elsewhere", "1\n").land();
}

#[test]
fn an_approved_change_is_still_checked_against_trunk_as_it_is_by_then() {
    let colony = Scenario::with_files(&[("limits", "10\n")]);
    colony.set("review.protected_paths", "['deploy']");
    let waiting = colony.agent("bo").reads("limits").writes("deploy/a", "10\n").propose();
    colony.agent("al").writes("limits", "20\n").land();
    assert_eq!(
        colony.judge("re", waiting.proposal, Judgement::Approve).unwrap().verdict.status(),
        "returned"
    );
}

#[test]
fn nobody_is_asked_about_a_change_that_could_not_land() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    let late = colony.agent("bo").writes("a", "2\n");
    colony.agent("al").writes("a", "1\n").land();
    colony.use_preset(Preset::Central);
    assert_says(&late.verdict(), &["returned conflict"]);
}

#[test]
fn an_edit_follows_a_rename_into_a_protected_folder_only_with_a_person() {
    let colony = Scenario::with_files(&[("job", &lines(30))]);
    let late = colony.agent("bo").writes("job", &lines(31));
    colony.agent("al").moves("job", "deploy/job", &lines(30)).land();
    colony.set("review.protected_paths", "['deploy/**']");

    assert_eq!(late.verdict(), "waiting review: it changes protected paths: deploy/job");
    colony.judge("re", late.propose().proposal, Judgement::Approve).unwrap();
    assert_eq!(colony.text("deploy/job").unwrap(), lines(31));
}

#[test]
fn a_stricter_policy_reaches_changes_that_are_approved_and_have_not_landed() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    colony.set_paused(true);
    let [protected, free] =
        ["deploy/a", "b"].map(|path| colony.agent("al").on_topic(path).writes(path, "1\n").propose());
    assert_eq!([protected.verdict.status(), free.verdict.status()], ["pending", "pending"]);
    colony.set("review.protected_paths", "['deploy']");
    colony.set_paused(false);
    assert_eq!(
        [protected, free].map(|outcome| colony.outcome(outcome.proposal).verdict.status()),
        ["waiting", "landed"]
    );
}

#[test]
fn an_owner_approves_their_own_change_except_under_production() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    colony.use_preset(Preset::Production);
    let own = colony.agent("ow").writes("a", "1\n").propose().proposal;
    assert_says(&colony.judge("ow", own, Judgement::Approve).unwrap_err().message, &["their own change"]);
    colony.use_preset(Preset::Preproduction);
    assert_eq!(colony.judge("ow", own, Judgement::Approve).unwrap().verdict.status(), "landed");
}

#[test]
fn a_rejected_head_stays_rejected_and_a_returned_one_may_come_again() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    colony.use_preset(Preset::Central);
    let al = colony.agent("al").writes("a", "1\n");
    colony.judge("re", al.propose().proposal, Judgement::Return).unwrap();
    colony.judge("re", al.propose().proposal, Judgement::Reject).unwrap();
    colony.use_preset(Preset::Local);
    assert_eq!(al.verdict(), "rejected review: re: Because");
}
