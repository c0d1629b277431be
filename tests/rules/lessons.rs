//! The life of a lesson.

use colony::{AgentName, Area, Caller, Culprit, Outcome, TestEvent};

use crate::support::scenario::Scenario;

fn teach(colony: &Scenario, path: &str, lesson: &str) -> Outcome {
    colony.agent("al").writes(path, lesson).with_option(&format!("lesson={lesson}")).propose()
}

fn guide(colony: &Scenario, path: &str) -> Vec<String> {
    let footprint = Area::expand(path, 1).unwrap();
    colony.engine.borrow().colony().guide(&footprint).into_iter().map(|lesson| lesson.text).collect()
}

fn tell(colony: &Scenario, event: TestEvent) {
    colony.cycle(|cycle| Ok(cycle.record(event.into())?)).unwrap();
}

fn certify(colony: &Scenario) {
    let tip = colony.engine.borrow().colony().tip().unwrap();
    tell(colony, TestEvent::Certified(tip));
}

#[test]
fn a_lesson_is_shown_once_certified_or_approved_and_those_on_the_files_come_first() {
    let colony = Scenario::with_files(&[("README", "")]);
    teach(&colony, "a/one.txt", "one");
    assert!(guide(&colony, "a/one.txt").is_empty());
    certify(&colony);
    let two = teach(&colony, "b/two.txt", "two").proposal;
    assert_eq!(guide(&colony, "c/x.txt"), ["one"]);
    let judge = |is_approved| {
        colony.cycle(|cycle| {
            Ok(cycle.record(cycle.colony().judge_lesson(&Caller::admin(), two, is_approved)?)?)
        })
    };
    judge(true).unwrap();
    assert_eq!(
        (guide(&colony, "c/x.txt"), guide(&colony, "a/x.txt")),
        (vec!["two".into(), "one".into()], vec!["one".into(), "two".into()])
    );
    judge(false).unwrap();
    assert_eq!(guide(&colony, "b/two.txt"), ["one"]);
}

#[test]
fn a_lesson_goes_with_a_revert_a_red_result_or_the_last_of_its_files() {
    let colony = Scenario::with_files(&[("README", "")]);
    let [reverted, blamed, _, _] = ["a", "b", "c", "kept"].map(|name| teach(&colony, name, name));
    colony.cycle(|cycle| cycle.revert(&AgentName::admin(), reverted.proposal, "")).unwrap();
    tell(&colony, TestEvent::Found(Culprit::from(blamed)));
    colony.agent("al").writes("c", "other").land();
    certify(&colony);
    assert_eq!(guide(&colony, "x"), ["kept"]);
}
