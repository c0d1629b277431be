//! Several agents race one intent.

use std::time::Duration;

use colony::{AgentName, Caller, Declaration, Draft, IntentId, Outcome, Past};
use serde_json::json;

use crate::support::assert_says;
use crate::support::scenario::{File, Scenario};

/// A contest for a.txt, with a place taken by each of these.
fn contest(agents: &[&str]) -> Scenario {
    let colony = Scenario::with_files(&[("a.txt", "a\n")]).with_models(&["gpt", "claude", "gemini"]);
    let draft = Draft {
        title: "Say it".into(),
        footprint: vec!["a.txt".into()],
        contest: Some(3),
        ..Draft::default()
    };
    let declaration = Declaration {
        by: AgentName::admin(),
        is_by_agent: false,
        drafts: vec![(None, draft)],
        is_forced: false,
    };
    colony
        .cycle(|cycle| {
            Ok(cycle.record_all(cycle.colony().declare(declaration, &Past::new(), cycle.now())?.1)?)
        })
        .unwrap();
    for (place, agent) in (1..).map(IntentId::Declared).zip(agents) {
        let taken = colony.cycle(|cycle| {
            cycle.colony().check_take(&agent.parse()?, place, &Past::new(), cycle.now())?;
            Ok(cycle.record(cycle.colony().take(
                &agent.parse()?,
                place,
                Vec::new(),
                Vec::new(),
                cycle.now(),
            )?)?)
        });
        taken.unwrap();
    }
    colony
}

fn enter(colony: &Scenario, agent: &str, place: u32, text: &str) -> Outcome {
    colony
        .agent(agent)
        .writes("a.txt", text)
        .with_option(&format!("intent=i{place}"))
        .with_option("model=gpt-5")
        .propose()
}

#[test]
fn evidence_decides_first_and_the_loser_is_kept_in_the_winners_note() {
    let colony = contest(&["al", "bo"]);
    let wide = colony.agent("al").commits(&[("a.txt", File::Text("x\n")), ("b.txt", File::Text("b\n"))]);
    let loser = wide.with_option("intent=i1").propose();
    assert_eq!(loser.verdict.status(), "pending");
    let winner = enter(&colony, "bo", 2, "a much longer text than the other\n");
    assert_eq!((winner.verdict.status(), winner.intent.to_string()), ("landed", "i1".into()));
    assert_says(
        &colony.outcome(loser.proposal).verdict.reason().unwrap().to_string(),
        &["lost_contest", "footprint"],
    );
    let alternative = colony.note().contest.unwrap().alternatives.remove(0);
    assert_eq!((alternative.agent.as_str(), colony.intents()), ("al", Vec::new()));
    assert_says(&alternative.diff.unwrap(), &["+x"]);
}

#[test]
fn a_judge_of_another_family_counts_only_if_it_agrees_with_itself_in_both_orders() {
    let by_merit = |_: &str, data: &str| json!({ "reason": "", "better": if data.find("+longer") < data.find("+short") { "A" } else { "B" } });
    let by_position = |_: &str, _: &str| json!({ "reason": "", "better": "B" });
    for (judge, winner) in
        [(&by_merit as &dyn Fn(&str, &str) -> _, "longer text\n"), (&by_position, "short\n")]
    {
        let colony = contest(&["al", "bo"]);
        colony.set("review.second_opinion_models", "['gpt', 'claude']");
        enter(&colony, "al", 1, "longer text\n");
        enter(&colony, "bo", 2, "short\n");
        assert_eq!(colony.answer_models(judge), 2);
        assert_eq!(colony.text("a.txt").unwrap(), winner);
        assert_eq!(colony.note().contest.unwrap().decisions[0].by.as_deref(), Some("claude"));
    }
}

#[test]
fn a_jury_needs_a_majority() {
    let colony = contest(&["al", "bo"]);
    colony.set("review.jury_models", "['gpt', 'claude', 'gemini']");
    enter(&colony, "al", 1, "longer text\n");
    enter(&colony, "bo", 2, "short\n");
    let vote = |model: &str, data: &str| {
        let is_first = (data.find("+longer") < data.find("+short")) == (model == "claude");
        json!({ "reason": "", "better": if is_first { "A" } else { "B" } })
    };
    assert_eq!((colony.answer_models(vote), colony.text("a.txt").unwrap()), (4, "short\n".into()));
}

#[test]
fn a_contest_waits_only_so_long_for_those_still_at_work() {
    let colony = contest(&["al", "bo"]);
    colony.set("intents.contest_seconds", "60");
    let entry = enter(&colony, "al", 1, "x\n");
    colony.wait(Duration::from_secs(60));
    colony.cycle(|_| Ok(())).unwrap();
    assert_eq!(colony.outcome(entry.proposal).verdict.status(), "landed");
    assert!(colony.engine.borrow().colony().lease_of(&"bo".parse().unwrap()).is_none());
}

#[test]
fn withdrawing_a_contest_ends_all_its_places() {
    let colony = contest(&["al", "bo"]);
    let entry = enter(&colony, "bo", 2, "x\n");
    let withdraw = |id| {
        colony.cycle(|cycle| {
            Ok(cycle.record_all(cycle.colony().withdraw(
                &Caller::admin(),
                IntentId::Declared(id),
                "",
                &Past::new(),
                cycle.now(),
            )?)?)
        })
    };
    assert_says(&withdraw(2).unwrap_err().to_string(), &["give i1"]);
    withdraw(1).unwrap();
    assert_eq!((colony.outcome(entry.proposal).verdict.status(), colony.intents()), ("returned", Vec::new()));
}
