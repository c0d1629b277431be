use crate::support::scenario::Scenario;
use crate::support::{assert_says, lines};

#[test]
fn an_edit_follows_a_chain_of_renames_that_also_edit() {
    let text = lines(30);
    let colony = Scenario::with_files(&[("old", &text)]);
    let late = colony.agent("bo").writes("old", &text.replace("line 9\n", "nine\n"));
    let edited = text.replace("line 25\n", "later\n");
    colony.agent("al").moves("old", "between", &text).land().moves("between", "d/new", &edited).land();

    late.land();
    assert_eq!(
        (colony.text("old"), colony.text("d/new")),
        (None, Some(edited.replace("line 9\n", "nine\n")))
    );
    assert_eq!(colony.note().merges[0].from.as_ref().unwrap().to_string(), "old");
}

#[test]
fn a_rename_takes_along_the_edit_that_landed_first() {
    let text = lines(30);
    let colony = Scenario::with_files(&[("old", &text)]);
    let late = colony.agent("bo").moves("old", "a-new", &text);
    colony.agent("al").writes("old", &text.replace("line 9\n", "nine\n")).land();
    late.land();
    assert_eq!((colony.text("old"), colony.text("a-new")), (None, Some(text.replace("line 9\n", "nine\n"))));
}

#[test]
fn renames_that_disagree_go_back_and_one_that_agrees_closes() {
    let text = lines(30);
    let colony = Scenario::with_files(&[("old", &text)]);
    let (same, other) =
        (colony.agent("bo").moves("old", "new", &text), colony.agent("cy").moves("old", "other", &text));
    let deletion = colony.agent("di").deletes("old");
    colony.agent("al").moves("old", "new", &text).land();

    assert_eq!(same.verdict(), "closed");
    assert_says(&other.verdict(), &["returned conflict", "new", "other"]);
    assert_says(&deletion.verdict(), &["returned conflict: old was moved to new"]);
}

#[test]
fn an_edit_does_not_land_on_a_similar_file_that_came_later() {
    let text = lines(30);
    let colony = Scenario::with_files(&[("old", &text)]);
    let late = colony.agent("bo").writes("old", &text.replace("line 9\n", "nine\n"));
    colony.agent("al").deletes("old").land();
    colony.agent("cy").writes("unrelated", &text).land();
    assert_says(&late.verdict(), &["old was deleted on trunk (p1 by al)"]);
}

#[test]
fn a_new_file_and_a_move_of_its_folder_conflict_in_either_order() {
    for is_move_first in [true, false] {
        let colony = Scenario::with_files(&[("lib/a", "1\n")]);
        let mut changes =
            [colony.agent("al").moves("lib/a", "src/a", "1\n"), colony.agent("bo").writes("lib/b", "2\n")];
        if !is_move_first {
            changes.reverse();
        }
        let [first, second] = changes;
        first.land();
        assert_says(&second.verdict(), &["returned conflict: lib "]);
    }
}
