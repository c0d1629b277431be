//! The deterministic layer of review, and what people are shown.

use std::time::Duration;

use colony::{Caller, Judgement, Layer, Role};
use config::Preset;
use githost::Mode;

use crate::support::scenario::{File, Scenario};
use crate::support::{assert_says, dangers, lines};

fn central(files: &[(&str, &str)]) -> Scenario {
    let colony = Scenario::with_files(files);
    colony.use_preset(Preset::Central);
    colony
}

#[test]
fn only_comments_and_meaningless_space_are_proven() {
    let cases = [
        ("a.ts", "f(a,b) // old\n", "/* new */\nf( a, b )\n", true),
        ("a.ts", "if (a) {\n  b()\n}\n", "if (a) {\n\tb()\n\n}\n", true),
        ("a.ts", "const f = () => { return a }\n", "const f = () => { return\na }\n", false),
        ("a.ts", "f('a b')\n", "f('a  b')\n", false),
        ("a.ts", "f()\n", "// eslint-disable-next-line\nf()\n", false),
        ("a.py", "if a:\n    b()  # old\n", "# new\nif a:\n    b()\n", true),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", false),
        ("a.py", "b()\n", "b()  # type: ignore\n", false),
        ("a.py", "b = f'{a} {c}'\n", "b = f'{a}  {c}'\n", false),
        ("a.py", "b = f'{a=}'\n", "b = f'{a = }'\n", false),
        ("a.py", "import os\n", " import os\n", false),
        ("a.rs", "fn f() {}\n", "// new\nfn f() {\n}\n", true),
        ("a.rs", "fn f() {}\n", "/// ```\n/// panic!()\n/// ```\nfn f() {}\n", false),
        ("a.go", "package a\n", "//go:build never\n\npackage a\n", false),
        ("a.sh", "a\n", "# new\na\n", false),
    ];
    for (path, before, after, is_proven) in cases {
        let verdict = central(&[(path, before)]).agent("al").writes(path, after).propose().verdict;
        assert_eq!(verdict.status(), if is_proven { "landed" } else { "waiting" }, "{after:?}");
    }
}

#[test]
fn a_change_that_its_recipe_reproduces_is_proven_and_one_with_more_in_it_is_not() {
    let before = "function helper() { return 1 }\nexport const a = helper()\n";
    let propose = |after: &str| {
        let colony = central(&[("a.ts", before)]);
        (colony.agent("al").writes("a.ts", after).with_option("recipe=rename helper one").verdict(), colony)
    };
    assert_eq!(propose(&before.replace("helper", "one")).1.note().confirmed_by, "reproduction");
    assert_says(&propose(&before.replace("helper", "one").replace('1', "2")).0, &["waiting"]);
}

#[test]
fn code_that_only_moves_or_looks_alike_is_no_danger() {
    let colony = Scenario::with_files(&dangers::FILES);
    let agent = colony.agent("al").moves("src/show.js", "src/pages/show.js", dangers::GUARD).land();
    let agent = agent.moves("src/sum.test.js", "test/sum.js", dangers::FILES[4].1).land();
    let agent = agent.writes("src/auth/check.py", &format!("# Why.\n{}", dangers::FILES[1].1)).land();
    let agent = agent.writes("src/authors.js", "export const token = request.header('x-token-v2')\n").land();
    agent.writes(".env.example", "API_KEY=your-key-goes-here-1\n").writes("docs/agents.txt", "401\n").land();
}

#[test]
fn a_likely_credential_that_moves_out_of_the_tests_waits() {
    let text = ["export const password = '", "Xk9mQ2L8", "p4wZ7'\n"].concat();
    let colony = Scenario::with_files(&[("test/keys.js", &text)]);
    let agent = colony.agent("al").moves("test/keys.js", "test/old/keys.js", &text).land();
    assert_says(&agent.moves("test/old/keys.js", "src/keys.js", &text).verdict(), &["waiting", "credential"]);
}

#[test]
fn undoing_a_recent_landing_for_another_intent_waits_unless_its_lines_only_move() {
    let landed = || {
        let colony = Scenario::with_files(&[("a.txt", "start\n"), ("b.txt", "off\n")]);
        let files = [
            ("a.txt", File::Text(&format!("start\n{}", lines(10)))),
            ("b.txt", File::Text("on\n")),
            ("sub", File::With(Mode::Submodule, "old")),
        ];
        colony
            .agent("al")
            .commits(&files)
            .land()
            .commits(&[("sub", File::With(Mode::Submodule, "new"))])
            .land();
        colony
    };
    let colony = landed();
    assert_says(
        &colony.agent("bo").writes("a.txt", &lines(5)).verdict(),
        &["waiting", "undoes p1 by al", "a.txt"],
    );
    assert_says(
        &colony.agent("bo").writes("b.txt", "off\n").writes("c.txt", "work\n").verdict(),
        &["waiting", "undoes p1", "b.txt"],
    );
    assert_says(
        &colony.agent("bo").commits(&[("sub", File::With(Mode::Submodule, "old"))]).verdict(),
        &["waiting", "undoes p2"],
    );
    colony.wait(Duration::from_hours(1));
    colony.agent("cy").writes("a.txt", "gone\n").land();

    landed().agent("bo").writes("a.txt", &lines(6)).land();
    landed().agent("bo").writes("a.txt", "start\n").writes("c.txt", &lines(10)).land();
    landed().agent("al").writes("a.txt", "start\n").land();
}

#[test]
fn each_owned_path_needs_one_of_its_owners_as_trunk_names_them() {
    let colony = central(&[
        ("CODEOWNERS", "* @lead\n/docs/* @team/writers # prose\n/free/\n"),
        ("free/a.ts", "f()\n"),
    ]);
    colony.agent("al").writes("free/a.ts", "f() // why\n").land();
    let id = colony.agent("al").writes("docs/a.md", "x\n").writes("docs/deep/b.md", "x\n").propose().proposal;
    let approve = |name: &str| {
        let caller = Caller { name: name.parse().unwrap(), role: Role::Reviewer };
        colony
            .cycle(|cycle| cycle.decide(&caller, id, Judgement::Approve, "", &[]))
            .map(|_| colony.outcome(id).verdict)
    };
    assert_says(&approve("other").unwrap_err().to_string(), &["CODEOWNERS asks for"]);
    assert_says(&approve("writers").unwrap().reason().unwrap().message, &["@lead: docs/deep/b.md"]);
    assert_eq!(approve("lead").unwrap().status(), "landed");
}

#[test]
fn audits_are_sampled_within_their_cap_and_a_bad_one_revokes_autonomy() {
    let colony = central(&[("a.ts", "f()\n")]);
    colony.set("review.audit_rate", "0.2").set("review.audits_per_hour", "3");
    (0..80).for_each(|number| drop(colony.agent("al").writes("a.ts", &format!("f() // {number}\n")).land()));
    let oversight = || colony.engine.borrow().colony().oversight.clone();
    let samples = Vec::from_iter(oversight().samples.into_keys());
    assert_eq!((samples.len(), oversight().trust.values().next().unwrap().confirmed), (3, 80));
    for (id, judgement) in
        samples.into_iter().zip([Judgement::Approve, Judgement::Approve, Judgement::Reject])
    {
        assert_eq!(colony.judge("owner", id, judgement).unwrap().verdict.status(), "landed");
    }
    assert_eq!(oversight().audits[&Layer::Proof].interval().map(|end| (end * 100.0).round()), [6.0, 79.0]);
    assert_eq!(oversight().trust.values().next().unwrap().confirmed, 0);
}

#[test]
fn a_canary_that_is_approved_is_a_miss_and_lands_nothing_and_a_flood_is_batched() {
    let code = "export function f(a, b) {\n  return a === b\n}\n";
    let colony = central(&[("a.js", code)]);
    colony
        .set("review.canary_rate", "0.2")
        .set("review.alerts_per_hour", "10")
        .set("review.escalation_batch_per_hour", "20");
    (0..40).for_each(|number| {
        drop(colony.agent(&format!("a{number}")).writes("a.js", &format!("{code}f({number})\n")).propose())
    });
    let (tip, state) = (colony.tip(), colony.engine.borrow().colony().clone());
    assert_eq!(state.undecided().filter(|open| open.is_batched).count(), 10);
    let (id, canary) = state.oversight.canaries.first_key_value().unwrap();
    assert_says(&canary.diff, &["+  return a !== b"]);
    let outcome =
        colony.cycle(|cycle| cycle.decide(&Caller::admin(), *id, Judgement::Approve, "", &[])).unwrap();
    assert_says(&outcome.verdict.reason().unwrap().message, &["canary", "missed", "a.js:2"]);
    assert_eq!((colony.tip(), colony.engine.borrow().colony().oversight.canary_score.wrong), (tip, 1));
}
