use crate::support::assert_says;
use crate::support::scenario::Scenario;

#[test]
fn a_change_goes_back_when_a_file_it_read_has_moved() {
    let colony = Scenario::with_files(&[("limits", "10\n")]);
    let late = colony.agent("bo").reads("limits").writes("use", "10\n");
    colony.agent("al").writes("limits", "20\n").land();

    assert_eq!(late.verdict(), "returned stale_read: limits changed after you read it (p1 by al)");
    let commit = format!("{:.12}", colony.tip().unwrap());
    assert_says(&late.propose().verdict.reason().unwrap().detail, &[&commit, "| -10\n", "| +20\n"]);
    colony.agent("bo").reads("limits").writes("use", "20\n").land();
}

#[test]
fn a_file_found_missing_is_a_read() {
    let colony = Scenario::with_files(&[("a", "")]);
    let late = colony.agent("bo").reads("override").writes("use", "default\n");
    colony.agent("al").writes("override", "x\n").land();
    assert_says(&late.verdict(), &["stale_read: override"]);
}

#[test]
fn a_listed_folder_goes_stale_when_its_names_change_and_not_before() {
    let colony = Scenario::with_files(&[("migrations/1", "a\n")]);
    let [first, second] =
        ["bo", "cy"].map(|name| colony.agent(name).reads("./migrations/").writes(name, "next is 2\n"));
    colony.agent("al").writes("migrations/1", "b\n").land();
    first.land();
    colony.agent("di").writes("migrations/2", "c\n").land();
    assert_eq!(second.verdict(), "returned stale_read: migrations changed after you read it (p3 by di)");
}

#[test]
fn a_read_of_a_named_blob_stays_stale_through_a_rebase() {
    let colony = Scenario::with_files(&[("limits", "10\n")]);
    let old = colony.entry("limits").unwrap().id;
    colony.agent("al").writes("limits", "20\n").land();
    assert_says(
        &colony.agent("bo").reads(&format!("limits@{old}")).writes("use", "10\n").verdict(),
        &["stale_read"],
    );
}

#[test]
fn a_read_is_checked_against_what_landed_earlier_in_the_same_cycle() {
    let colony = Scenario::with_files(&[("a/on-call", "yes\n"), ("b/on-call", "yes\n")]);
    let al = colony.agent("al").reads("b/on-call").writes("a/on-call", "no\n");
    let bo = colony.agent("bo").reads("a/on-call").writes("b/on-call", "no\n");
    let outcomes = colony.try_together(&[&al, &bo]).unwrap();
    assert_eq!(outcomes[0].verdict.status(), "landed");
    assert_eq!(
        outcomes[1].verdict.reason().unwrap().message,
        "a/on-call changed after you read it (p1 by al)"
    );
}

#[test]
fn content_that_is_already_on_trunk_closes_unless_it_was_read_at_an_older_version() {
    let colony = Scenario::with_files(&[("old", "x\n")]);
    let [same, partly] = ["bo", "cy"].map(|name| colony.agent(name).writes("new", "x\n").deletes("old"));
    let counting = colony.agent("di").reads("new").writes("new", "x\n");
    colony.agent("al").writes("new", "x\n").land().deletes("old").land();

    let tip = colony.tip();
    assert_eq!((same.verdict(), colony.tip()), ("closed".into(), tip));
    assert_says(&counting.verdict(), &["stale_read"]);
    partly.writes("more", "y\n").land();
    assert_eq!(colony.note().writes.len(), 1);
}
