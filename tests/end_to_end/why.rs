//! `ft why`, `ft census` and `ft revert`.

use serde_json::{Value, json};

use crate::support::assert_says;
use crate::support::git::{Repo, run};
use crate::support::server::{FT, Server};

fn offline(clone: &Repo, arguments: &str) -> Value {
    serde_json::from_str(&run(clone.command(FT).args(arguments.split(' ')).arg("--json"), b"").ok()).unwrap()
}

#[test]
fn why_looks_past_reformatting_and_moves_on_the_server_and_offline_alike() {
    let server = Server::with_files(&[("a.js", "const first = 1\n"), ("rate.txt", "ten\n")]);
    server.ft("policy demo --set review.enabled=false").ok();
    let agent = server.agent("al");
    let written = agent
        .propose(
            &[("a.js", "const first = 1\nconst total = charge(customer, 'monthly')\n")],
            "-o read=rate.txt",
        )
        .verdict("landed")
        .remove(1);
    let wrapped = "const total = charge(\n  customer,\n  \"monthly\",\n);\n";
    let formatted = agent.land(&[("a.js", &format!("const first = 1\n{wrapped}"))]);
    assert_eq!(server.json("why demo a.js:3")["holds"], true);
    let moved =
        agent.land(&[("a.js", "const first = 1\n"), ("lib/b.js", &format!("const other = 2\n{wrapped}"))]);
    agent
        .land(&[("lib/b.js", &format!("const top = 0\nconst other = 2\n{wrapped}")), ("rate.txt", "nine\n")]);

    let (answer, clone) = (server.json("why demo lib/b.js:4"), server.trunk());
    let facts =
        ["commit", "path", "line", "reformattedBy", "movedBy", "holds", "staleReads"].map(|key| &answer[key]);
    assert_eq!(json!(facts), json!([written, "a.js", 2, [formatted], [moved], false, ["rate.txt"]]));
    assert_eq!(offline(clone.fetch_notes(), "why lib/b.js:4"), answer);
    assert_eq!(server.json("why demo lib/b.js:2")["commit"], json!(moved));
    assert_eq!(server.json("why demo a.js:1")["note"], Value::Null);
    assert_says(
        &server.ft("why demo lib/b.js:4").ok(),
        &["al, as p1", "review is off", "no person", "it read rate.txt"],
    );
    agent.land(&[(
        "c.py",
        "if ready_for_the_customer:\n    prepare_the_invoice()\n    charge_the_customer()\n",
    )]);
    let dedented = agent
        .land(&[("c.py", "if ready_for_the_customer:\n    prepare_the_invoice()\ncharge_the_customer()\n")]);
    assert_eq!(server.json("why demo c.py:3")["commit"], json!(dedented));
    assert_says(&server.ft("why demo a.js:9").refused(), &["from 1 to 1"]);
}

#[test]
fn the_census_credits_by_seal_by_claim_and_by_branch() {
    let server = Server::with_files(&[("a.txt", "one\n")]);
    server.agent("al").land(&[("b.txt", "one\ntwo\nthree\n")]);
    let clone = server.trunk();
    clone
        .fetch_notes()
        .commit(&[("b.txt", "one\ntwo\n3\n4\n")], "Edit\n\nCo-Authored-By: Claude <noreply@anthropic.com>");
    clone.git("switch --quiet --create codex/fix");
    clone.commit(&[("c.txt", "one\n")], "Fix");
    clone.git("switch --quiet main");
    clone.git("merge --quiet --no-ff --no-edit codex/fix");
    let rows = offline(&clone, "census");
    let row = |evidence: &str| {
        let row = rows
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["kind"] == "agent" && row["evidence"] == evidence)
            .unwrap();
        json!([row["name"], row["commits"], row["linesAdded"], row["linesAlive"]])
    };
    assert_eq!(
        ["sealed", "claimed", "inferred"].map(row),
        [json!(["al", 1, 3, 2]), json!(["claude", 1, 2, 2]), json!(["codex", 1, 1, 1])]
    );
}

#[test]
fn a_revert_merges_with_later_work_and_reopens_the_intent() {
    let server = Server::with_files(&[("a.txt", "1\n2\n3\n4\n")]);
    server.ft("intent add demo Spell --footprint a.txt").ok();
    let agent = server.agent("al");
    agent.propose(&[("a.txt", "one\n2\n3\n4\n")], "-o intent=i1").verdict("landed");
    agent.land(&[("a.txt", "one\n2\n3\nfour\n")]);
    server.ft("revert demo p1 --why Digits").ok();
    assert_eq!(server.trunk().text("a.txt"), "1\n2\n3\nfour\n");
    let intents = server.json("intent list demo");
    assert_eq!((intents.as_array().unwrap().len(), &intents[0]["status"]), (1, &json!("open")));
    assert_says(&server.mcp("bo").take()["intent"]["why"].to_string(), &["p1 did this", "Digits"]);
}
