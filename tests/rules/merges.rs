use githost::Mode;
use notes::MergeRule;

use crate::support::scenario::{File, Scenario};
use crate::support::{assert_says, lines};

/// What becomes of bo's edit of line 20 of `path`, once al's edit of line 3 has landed.
fn second_edit(path: &str, attributes: &[(&str, &str)]) -> String {
    let text = lines(30);
    let colony = Scenario::with_files(&[attributes, &[(path, &text)]].concat());
    let late = colony.agent("bo").writes(path, &text.replace("line 20\n", "twenty\n"));
    colony.agent("al").writes(path, &text.replace("line 3\n", "three\n")).land();
    late.verdict()
}

#[test]
fn edits_to_different_lines_merge_and_the_note_says_so() {
    let text = lines(30);
    let colony = Scenario::with_files(&[("f", &text)]);
    let edit = |name, from, to| colony.agent(name).writes("f", &text.replace(from, to));
    let (al, bo, cy) = (
        edit("al", "line 3\n", "three\n"),
        edit("bo", "line 20\n", "twenty\n"),
        edit("cy", "line 3\n", "drei\n"),
    );
    al.land();
    bo.land();
    assert_eq!(colony.note().merges[0].rule, MergeRule::Text);
    assert_eq!(cy.verdict(), "returned conflict: f was changed on trunk too, at line 4 (p2 by bo)");
    assert_eq!(
        colony.text("f").unwrap(),
        text.replace("line 3\n", "three\n").replace("line 20\n", "twenty\n")
    );
}

#[test]
fn two_increments_from_one_read_never_land_as_one() {
    let colony = Scenario::with_files(&[("counter", "0\n")]);
    let [al, bo] = ["al", "bo"].map(|name| colony.agent(name).writes("counter", "1\n"));
    let outcomes = colony.try_together(&[&al, &bo]).unwrap();
    assert_eq!([outcomes[0].verdict.status(), outcomes[1].verdict.status()], ["landed", "returned"]);
}

#[test]
fn appends_at_one_place_all_land_in_order_unless_the_policy_says_no() {
    let colony = Scenario::with_files(&[("NEWS", "start\n")]);
    let [al, bo, cy, di] =
        ["al", "bo", "cy", "di"].map(|name| colony.agent(name).writes("NEWS", &format!("start\n{name}\n")));
    colony.try_together(&[&al, &bo, &cy]).unwrap();
    assert_eq!(colony.text("NEWS").unwrap(), "start\nal\nbo\ncy\n");
    assert_eq!(colony.note().merges[0].rule, MergeRule::Insertions);
    colony.set("merge.insertions", "false");
    assert_says(&di.verdict(), &["returned conflict"]);
}

#[test]
fn one_cycle_of_changes_from_different_bases_undoes_none() {
    let text = lines(30);
    let colony = Scenario::with_files(&[("a/f", &text), ("b/f", &text), ("c", "0\n")]);
    let oldest = colony.agent("al").writes("a/f", &text.replace("line 1\n", "al\n"));
    let older = colony.agent("bo").writes("b/f", &text.replace("line 1\n", "bo\n"));
    let moved = text.replace("line 9\n", "cy\n");
    colony.agent("cy").writes("a/f", &moved).writes("b/f", &moved).land();
    let newest = colony.agent("di").writes("c", "1\n");

    colony.try_together(&[&newest, &oldest, &older]).unwrap();
    assert_eq!(colony.text("a/f").unwrap(), moved.replace("line 1\n", "al\n"));
    assert_eq!(colony.text("b/f").unwrap(), moved.replace("line 1\n", "bo\n"));
    assert_eq!(colony.text("c").unwrap(), "1\n");
}

#[test]
fn a_new_mode_or_type_alone_is_a_change_and_merges_with_an_edit() {
    let colony = Scenario::with_files(&[("run", "one\n"), ("link", "run")]);
    let (edit, relink) =
        (colony.agent("bo").writes("run", "two\n"), colony.agent("cy").writes("link", "other"));
    colony.agent("al").commits(&[("run", File::With(Mode::Executable, "one\n"))]).land();
    assert_eq!(colony.note().writes[0].mode, Some(Mode::Executable));
    edit.land();
    assert_eq!(
        (colony.entry("run").unwrap().mode, colony.text("run").unwrap()),
        (Mode::Executable, "two\n".into())
    );

    colony.agent("al").commits(&[("link", File::With(Mode::Link, "run"))]).land();
    assert_says(&relink.verdict(), &["returned conflict: link"]);
}

#[test]
fn trunks_attributes_decide_how_a_file_merges() {
    assert_eq!(second_edit("d/f.txt", &[(".gitattributes", "*.bin binary\n")]), "landed");
    for rule in [
        "*.txt -merge",
        "*.txt binary",
        "d/* merge=binary",
        "*.txt merge=ours",
        "[attr]raw -merge\n*.txt raw",
    ] {
        assert_says(
            &second_edit("d/f.txt", &[(".gitattributes", rule)]),
            &["returned conflict", ".gitattributes"],
        );
    }
    assert_eq!(
        second_edit(
            "d/f.txt",
            &[(".gitattributes", "*.txt -merge\r\n"), ("d/.gitattributes", "f.txt merge\r\n")]
        ),
        "landed"
    );
}

#[test]
fn a_union_merge_holds_as_trunk_has_it_and_not_as_the_change_does() {
    let colony = Scenario::with_files(&[("list", "a\n")]);
    let own_rule = colony.agent("bo").writes("list", "b\n").writes(".gitattributes", "list merge=union\n");
    let late = colony.agent("cy").writes("list", "c\n");
    colony.agent("al").writes("list", "z\n").land();
    assert_says(&own_rule.verdict(), &["returned conflict"]);
    colony.agent("al").writes(".gitattributes", "list merge=union\n").land();
    late.land();
    assert_eq!(colony.text("list").unwrap(), "z\nc\n");
}

#[test]
fn a_lockfile_that_both_sides_changed_goes_back() {
    assert_says(&second_edit("web/package-lock.json", &[]), &["returned conflict", "lockfile"]);
}

#[test]
fn a_submodule_pointer_is_never_looked_up_and_two_different_moves_conflict() {
    let colony = Scenario::with_files(&[("a", "")]);
    let point = |name, to| colony.agent(name).commits(&[("vendor", File::With(Mode::Submodule, to))]);
    point("al", "one").land();
    let (same, other) = (point("bo", "two"), point("cy", "three"));
    point("al", "two").land();
    assert_eq!(same.verdict(), "closed");
    assert_says(&other.verdict(), &["returned conflict: vendor"]);
}

#[test]
fn an_edit_and_a_deletion_of_one_file_conflict_in_either_order() {
    let colony = Scenario::with_files(&[("a", "1\n"), ("b", "2\n")]);
    let (edit, deletion) = (colony.agent("bo").writes("a", "3\n"), colony.agent("cy").deletes("b"));
    colony.agent("al").deletes("a").writes("b", "4\n").land();
    assert_eq!(edit.verdict(), "returned conflict: a was deleted on trunk (p1 by al)");
    assert_eq!(deletion.verdict(), "returned conflict: b was changed on trunk, and you delete it (p1 by al)");
}

#[test]
fn paths_that_cannot_coexist_go_back_naming_the_winner() {
    for (first, second) in
        [("x", "x/y"), ("x/y", "x"), ("docs/setup", "docs/SETUP"), ("Docs/a", "docs/b"), ("é", "É")]
    {
        let colony = Scenario::with_files(&[("a", "")]);
        let late = colony.agent("bo").writes(second, "2\n");
        colony.agent("al").writes(first, "1\n").land();
        assert_says(&late.verdict(), &["returned path_conflict", "(p1 by al)"]);
    }
}

#[test]
fn a_file_may_become_a_folder_or_change_its_case() {
    let colony = Scenario::with_files(&[("conf", "1\n"), ("readme", "2\n")]);
    colony.agent("al").moves("conf", "conf/main", "1\n").moves("readme", "README", "2\n").land();
    assert_eq!((colony.text("conf/main"), colony.text("readme")), (Some("1\n".into()), None));
}

#[test]
fn leftover_conflict_markers_go_back_unless_trunk_expects_them_there() {
    let colony = Scenario::with_files(&[(".gitattributes", "*.md conflict-marker-size=32\n")]);
    let marked = ["<<<<<<< ours", "a", "=======", "b", ">>>>>>> theirs\n"].join("\n");
    assert_eq!(
        colony.agent("al").writes("f.rs", &marked).verdict(),
        "returned broken_merge: conflict markers are left in f.rs"
    );
    colony.agent("al").writes("merging.md", &marked).land();
}
