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
    colony.set("review.goal_conflict_landings", "0");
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
fn an_approval_does_not_cover_a_file_whose_patch_a_new_base_changes() {
    let colony = Scenario::with_files(&[("f", "a\nb\nc\n")]);
    colony.use_preset(Preset::Central);
    let al = colony.agent("al").writes("f", "guard\na\nb\nc\n");
    let bo = al.clone().handed_to("bo").writes("f", "a\nb\nharmless\n");
    let [first, second] = [&al, &bo].map(|agent| agent.propose().proposal);
    colony.judge("owner", first, Judgement::Approve).unwrap();
    assert_eq!(colony.judge("owner", second, Judgement::Approve).unwrap().verdict.status(), "waiting");
}

#[test]
fn going_back_to_a_landed_commit_abandons_what_was_pushed_since() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    colony.set("review.protected_paths", "['deploy']");
    let landed = colony.agent("al").writes("a", "1\n").land();
    let abandoned = landed.clone().writes("deploy/a", "x\n").propose().proposal;
    landed.land();
    assert_eq!(colony.outcome(abandoned).verdict.status(), "returned");
}

#[test]
fn work_that_is_stacked_on_a_rejected_commit_goes_back() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    colony.set_paused(true);
    let al = colony.agent("al").writes("rejected", "x\n");
    colony.judge("re", al.propose().proposal, Judgement::Reject).unwrap();
    colony.set_paused(false);
    assert_eq!(
        al.writes("next", "x\n").verdict(),
        "returned review: it builds on p1, which was rejected by re: Because"
    );
}

#[test]
fn leaving_out_a_stale_read_does_not_land_the_same_commit() {
    let colony = Scenario::with_files(&[("limits", "10\n")]);
    let late = colony.agent("bo").writes("use", "10\n");
    colony.agent("al").writes("limits", "20\n").land();
    assert_eq!(late.clone().reads("limits").propose(), late.propose());
    late.reads(&format!("limits@{}", colony.entry("limits").unwrap().id)).land();
}

#[test]
fn files_that_change_together_are_learned_from_landings() {
    let colony = Scenario::with_files(&[("a", "0\n")]);
    for step in 0..4 {
        let agent = colony.agent("al").writes("schema", &step.to_string());
        if step < 3 { agent.writes("client", &step.to_string()) } else { agent.writes("once", "") }.land();
    }
    let found = colony
        .engine
        .borrow()
        .index()
        .companions_of([&githost::RepoPath::parse("schema").unwrap()].into_iter())
        .unwrap();
    assert_eq!(format!("{found:?}"), "[(client, 75)]");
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
