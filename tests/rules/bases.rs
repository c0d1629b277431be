use colony::Judgement;
use config::Preset;

use crate::support::assert_says;
use crate::support::scenario::Scenario;

#[test]
fn an_agent_keeps_committing_on_its_branch_and_brings_back_nothing_undone() {
    let colony = Scenario::with_files(&[("limit", "10\n")]);
    let al = colony.agent("al").writes("limit", "50\n").writes("limit", "99\n").land();
    colony.agent("bo").writes("limit", "10\n").land();
    al.writes("next", "x\n").land();
    assert_eq!(colony.text("limit").unwrap(), "10\n");
}

#[test]
fn an_agent_can_take_back_its_own_landing_from_its_branch() {
    let colony = Scenario::with_files(&[("debug", "off\n")]);
    colony.agent("al").writes("debug", "on\n").land().writes("debug", "off\n").land();
    assert_eq!(colony.text("debug").unwrap(), "off\n");
}

#[test]
fn the_same_head_again_repeats_its_verdict() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    let al = colony.agent("al").writes("a", "1\n");
    let first = al.propose();
    colony.agent("bo").writes("a", "0\n").land();
    assert_eq!((al.propose(), colony.text("a").unwrap()), (first, "0\n".into()));
}

#[test]
fn a_new_push_supersedes_its_topic_and_its_undecided_ancestors_and_nothing_else() {
    let colony = Scenario::with_files(&[("debug", "off\n")]);
    colony.use_preset(Preset::Central);
    let ancestor = colony.agent("al").on_topic("one").writes("debug", "on\n");
    let (amended, bystander) = (
        colony.agent("al").on_topic("two").writes("b", "1\n"),
        colony.agent("al").on_topic("three").writes("c", "1\n"),
    );
    let ids = [&ancestor, &amended, &bystander].map(|agent| agent.propose().proposal);

    ancestor.on_topic("two").writes("debug", "off\n").writes("b", "2\n").propose();
    assert_eq!(ids.map(|id| colony.outcome(id).verdict.status()), ["returned", "returned", "waiting"]);
    assert_says(&colony.judge("owner", ids[0], Judgement::Approve).unwrap_err().message, &["superseded: p4"]);
}

#[test]
fn the_base_is_worked_out_again_when_an_ancestor_lands_first() {
    let colony = Scenario::with_files(&[("debug", "off\n")]);
    let al = colony.agent("al").writes("debug", "on\n").writes("a", "1\n");
    let bo = al.clone().handed_to("bo").writes("debug", "off\n").writes("a", "2\n");
    let outcomes = colony.try_together(&[&al, &bo]).unwrap();
    assert_eq!([outcomes[0].verdict.status(), outcomes[1].verdict.status()], ["landed", "landed"]);
    assert_eq!([colony.text("debug").unwrap(), colony.text("a").unwrap()], ["off\n", "2\n"]);
}

#[test]
fn an_approval_does_not_cover_what_a_new_base_adds_to_the_patch() {
    let colony = Scenario::with_files(&[("guard", "weak\n")]);
    colony.use_preset(Preset::Central);
    let al = colony.agent("al").writes("guard", "strong\n");
    let bo = al.clone().handed_to("bo").writes("guard", "weak\n").writes("b", "1\n");
    let [first, second] = [&al, &bo].map(|agent| agent.propose().proposal);
    colony.judge("owner", first, Judgement::Approve).unwrap();
    assert_eq!(colony.judge("owner", second, Judgement::Approve).unwrap().verdict.status(), "waiting");
    assert_eq!(colony.text("guard").unwrap(), "strong\n");
}

#[test]
fn unrelated_history_is_no_proposal() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    let mut stranger = colony.agent("al");
    stranger.head = None;
    assert_says(
        &colony.try_together(&[&stranger.writes("b", "1\n")]).unwrap_err().message,
        &["share no history"],
    );
}
