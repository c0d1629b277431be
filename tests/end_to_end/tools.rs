//! Agents with no git.

use serde_json::json;

use crate::support::git::{Repo, run};
use crate::support::mcp::Mcp;
use crate::support::server::Server;
use crate::support::{assert_says, lines};

#[test]
fn take_read_and_propose_land_with_observed_reads_and_tell_the_next_agent_why() {
    let server = Server::with_files(&[("a", "one\n"), ("limits", "10\n")]);
    server.ft("policy demo --protect deploy").ok();
    let first = server.ft("intent add demo Double --why Cheaper --footprint a").ok();
    let second = server.ft(&format!("intent add demo Triple --footprint a --after {first}")).ok();
    let al = server.mcp("al").join(json!({ "name": "x", "model": "m1" }));

    let taken = al.take();
    assert_eq!(
        (&taken["intent"]["id"], &taken["intent"]["declaredBy"]),
        (&json!(first), &json!({ "person": "admin" }))
    );
    assert_says(&taken["review"].to_string(), &["needs a person: deploy"]);
    assert_eq!(
        al.call("read", json!({ "paths": ["a", "limits", "none"] }))["files"][2],
        json!({ "path": "none", "blob": null, "content": null })
    );
    let verdict = al.propose("a", "two\n");

    let note: serde_json::Value =
        serde_json::from_str(&server.trunk().fetch_notes().git("notes --ref=firetrident show HEAD")).unwrap();
    assert_eq!(
        (&note["intent"]["why"], &note["agent"]["name"], &note["agent"]["model"]),
        (&json!("Cheaper"), &json!("al.x"), &json!("m1"))
    );
    assert_eq!(
        (&note["reads"][1]["path"], &note["reads"][1]["known"]),
        (&json!("limits"), &json!("observed"))
    );
    let next = server.mcp("bo").take();
    assert_eq!((&next["intent"]["id"], &next["landings"][0]["why"]), (&json!(second), &json!("Cheaper")));
    assert_says(
        &server.ft(&format!("intent withdraw demo {first}")).refused(),
        &["already done", verdict["commit"].as_str().unwrap()],
    );
}

#[test]
fn a_lease_a_read_set_and_a_resume_key_survive_a_kill() {
    let mut server = Server::with_files(&[("limits", "10\n")]);
    let intent = server.ft("intent add demo Use --footprint use").ok();
    let bo = server.mcp("bo").join(json!({}));
    bo.take();
    bo.read("limits");
    for signal in ["KILL", "TERM"] {
        server.stop(signal);
        server.launch("");
        assert_eq!(
            (bo.take()["intent"]["id"].clone(), server.mcp("cy").take()["intent"].clone()),
            (json!(intent), json!(null))
        );
    }
    server.agent("al").land(&[("limits", "20\n")]);
    assert_eq!(bo.propose("use", "10\n")["reason"]["code"], "stale_read");
    assert_eq!(server.json(&format!("intent show demo {intent}"))["status"], "open");
}

#[test]
fn a_heads_up_names_what_landed_and_what_waits_until_the_agent_catches_up() {
    let server = Server::with_files(&[("limits", "10\n"), ("deploy/a", "1\n")]);
    server.ft("policy demo --protect deploy").ok();
    let bo = server.mcp("bo");
    assert_eq!(bo.call("read", json!({ "paths": ["limits", "deploy/a"] })).get("headsUp"), None);
    let al = server.agent("al");
    al.land(&[("limits", "20\n")]);
    al.propose(&[("deploy/a", "2\n")], "").verdict("waiting");

    for tool in ["sense", "checkout", "inbox"] {
        let heads_up = &bo.call(tool, json!({}))["headsUp"];
        assert_eq!(
            (&heads_up["landed"][0]["path"], &heads_up["landed"][0]["landing"]["agent"]),
            (&json!("limits"), &json!("al"))
        );
        assert_eq!(
            heads_up["ahead"],
            json!([{ "path": "deploy/a", "proposalId": "p2", "status": "waiting" }])
        );
    }
    assert_eq!(bo.read("limits")["headsUp"].get("landed"), None);
    assert_eq!(bo.propose("use", "20\n")["status"], "landed");
}

#[test]
fn edits_of_one_file_that_both_agents_read_merge_and_increments_do_not() {
    let text = lines(30);
    let server = Server::with_files(&[("f", &text), ("counter", "0\n")]);
    let agents = ["a", "b"].map(|name| server.mcp("fleet").join(json!({ "name": name })));
    let race = |path, contents: [String; 2]| {
        agents.iter().for_each(|agent| drop(agent.read(path)));
        [0, 1].map(|at| agents[at].propose(path, &contents[at])["status"].clone())
    };
    assert_eq!(
        race("f", [text.replace("line 3\n", "a\n"), text.replace("line 20\n", "b\n")]),
        ["landed", "landed"]
    );
    assert_eq!(race("counter", ["1\n".into(), "1\n".into()]), ["landed", "returned"]);
}

#[test]
fn a_withdrawal_or_an_amendment_stops_the_change_in_flight() {
    let server = Server::with_files(&[("a", "")]);
    server.ft("policy demo --preset central").ok();
    let [one, two] = ["One --footprint b", "Two --footprint c"]
        .map(|words| server.ft(&format!("intent add demo {words}")).ok());
    let (al, bo) = (server.mcp("al"), server.mcp("bo"));
    al.call("take", json!({ "intentId": one }));
    let waiting = al.propose("b", "x\n")["proposalId"].clone();
    server.ft(&format!("intent withdraw demo {one} --why Unneeded")).ok();
    assert_eq!(al.call("inbox", json!({ "proposalId": waiting }))["reason"]["code"], "withdrawn");

    bo.take();
    server.ft(&format!("intent amend demo {two} --priority 9")).ok();
    assert_eq!(bo.call("sense", json!({}))["holding"], two);
    server.ft(&format!("intent amend demo {two} --title Deux")).ok();
    assert_eq!(bo.read("a")["headsUp"]["lost"], json!({ "intentId": two, "because": "amended" }));
    assert_says(&bo.error("propose", Mcp::change("c", "x\n")), &["conflict", "amended", "call take"]);
    assert_eq!(bo.take()["intent"]["title"], "Deux");
}

#[test]
fn a_lease_token_writes_one_workspace_and_dies_with_its_lease_or_its_issuer() {
    let server = Server::with_files(&[("a", "")]);
    let intents = ["One", "Two", "Three"].map(|title| server.ft(&format!("intent add demo {title}")).ok());
    let agent = server.mcp("al").join(json!({ "name": "x" }));
    let clone = Repo::init(server.path("work"), &[]);
    let lease = |intent: &str| {
        let git = agent.call("take", json!({ "intentId": intent }))["git"].take();
        let token = git["token"].as_str().unwrap().to_owned();
        (git["url"].as_str().unwrap().replace("://", &format!("://x:{token}@")), token)
    };

    let (url, token) = lease(&intents[0]);
    clone.git(&format!("fetch --quiet {url} main"));
    clone.git("reset --quiet --hard FETCH_HEAD");
    clone.propose(&[("a", "1\n")], &format!("{url} HEAD:refs/workspaces/al/other")).refused();
    assert_says(&server.ft_as(&token, "status demo").refused(), &["only for git"]);
    clone.try_git(&format!("push {url} main")).verdict("landed");
    assert_eq!(server.json(&format!("intent show demo {}", intents[0]))["status"], "done");
    assert_says(&clone.try_git(&format!("ls-remote {url}")).refused(), &["lease has ended"]);

    let (url, _) = lease(&intents[1]);
    clone.propose(&[("a", "2\n")], &format!("-o draft {url} main")).ok();
    let by_head = json!({ "headSha": clone.git("rev-parse HEAD") });
    assert_says(&server.mcp("bo").error("propose", by_head.clone()), &["not in your workspace"]);
    assert_eq!(agent.call("propose", by_head.clone())["intentId"], intents[1]);
    assert_eq!(agent.call("propose", by_head)["replayed"], true);

    let (url, _) = lease(&intents[2]);
    server.ft("token revoke demo --name al").ok();
    clone.try_git(&format!("ls-remote {url}")).refused();
}

#[test]
fn a_waiting_take_gets_the_work_that_a_silent_agent_loses() {
    let server = Server::with_files(&[("a", "")]);
    server.ft("policy demo --set agents.silence_seconds=1").ok();
    let intent = server.ft("intent add demo One --footprint a").ok();
    let (al, bo) = (server.mcp("al"), server.mcp("bo"));
    al.take();
    assert_eq!(bo.call("take", json!({ "wait": 30 }))["intent"]["id"], intent);
    assert_eq!(
        al.call("inbox", json!({}))["news"],
        json!([{ "lost": { "intentId": intent, "because": "silent" } }])
    );
}

#[test]
fn repeated_calls_repeat_their_answer_and_news_is_never_consumed() {
    let server = Server::with_files(&[("a", "")]);
    let al = server.mcp("al");
    let (first, again) = (al.propose("new", "x\n"), al.propose("new", "x\n"));
    assert_eq!(
        (&again["commit"], &first["replayed"], &again["replayed"]),
        (&first["commit"], &json!(false), &json!(true))
    );
    let news = al.call("inbox", json!({}));
    assert_eq!(
        (&al.call("inbox", json!({})), &news["news"][0]["verdict"]["status"]),
        (&news, &json!("landed"))
    );
    assert_eq!(al.call("inbox", json!({ "cursor": news["cursor"] }))["news"], json!([]));

    let need = json!({ "title": "Add rate limiting to /api/links", "footprint": ["api"] });
    let id = al.call("declare", need.clone())["intent"]["id"].clone();
    assert_eq!(al.call("declare", need)["replayed"], true);
    let twin = server
        .mcp("bo")
        .call("declare", json!({ "title": "Rate-limit the links API", "footprint": ["api"] }));
    assert_eq!((&twin["twin"], &twin["intent"]["id"]), (&json!(true), &id));

    assert_says(al.take()["note"].as_str().unwrap(), &["Another agent wrote this"]);
    let report = json!({ "report": "There is no API" });
    assert_eq!([0, 1].map(|_| al.call("escalate", report.clone())["replayed"].clone()), [false, true]);
    assert_says(&server.ft("status demo").ok(), &["Stuck (1)", "There is no API", "ft intent dismiss demo"]);
    server.ft(&format!("intent dismiss demo {}", id.as_str().unwrap())).ok();
    assert_eq!(al.take()["intent"]["id"], id);
}

#[test]
fn bad_files_get_an_error_that_names_them_and_the_next_call() {
    let server = Server::with_files(&[("a", "x\r\nx\r\n"), ("d/f", "")]);
    let (al, tip) = (server.mcp("al"), server.target_of("main"));
    let cases = [
        (
            json!({ "path": "a", "content": "blind" }),
            "validation: a: it exists and you have not read all of it",
        ),
        (json!({ "path": "a", "find": "x", "replace": "y" }), "more than once"),
        (json!({ "path": "a", "find": "x\nx", "replace": "y" }), "end in \\r\\n"),
        (json!({ "path": "b", "delete": true }), "no such file"),
        (json!({ "path": "b", "content": "", "delete": true }), "b: give content, or"),
        (json!({ "path": "../up", "content": "" }), "inside it"),
        (json!({ "path": "d/.GIT/config", "content": "" }), "would not check out"),
        (json!({ "path": "d", "content": "" }), "cannot stand beside"),
        (json!({ "path": "a/b", "content": "" }), "cannot stand beside"),
        (json!({ "path": "", "content": "" }), "a path has from 1"),
        (json!({ "path": "big", "content": "x".repeat(1 << 20) }), "too_large: big"),
        (json!({ "path": "b", "contents": "" }), "files[0].contents: unknown field"),
    ];
    for (file, says) in cases {
        assert_says(&al.error("propose", json!({ "summary": "Bad", "files": [file] })), &[says]);
    }
    assert_eq!(server.target_of("main"), tip);
}

#[test]
fn large_results_come_in_pages_and_a_file_is_replaced_only_once_all_of_it_is_read() {
    let text = lines(12_000);
    let names: Vec<_> = (0..300).map(|number| format!("wide/{number:0200}")).collect();
    let server = Server::with_files(
        &[
            &[("long", &*text), ("z/last", "line 77\n")],
            &names.iter().map(|name| (&**name, "")).collect::<Vec<_>>()[..],
        ]
        .concat(),
    );
    server.ft("policy demo --set agents.calls_per_second=0").ok();
    let al = server.mcp("al");
    let pages = |tool, mut arguments: serde_json::Value, cursor: &str, next: &str| {
        let mut replies = Vec::new();
        while replies.is_empty() || !arguments[cursor].is_null() {
            let reply = al.call(tool, arguments.clone());
            assert!(reply.to_string().len() < 60_000);
            arguments[cursor] = reply.pointer(next).cloned().into();
            replies.push(reply);
        }
        assert!(replies.len() > 1);
        replies
    };

    assert_eq!(
        al.call("read", json!({ "path": "long", "startLine": 2, "endLine": 3 }))["files"][0]["content"],
        "line 1\nline 2\n"
    );
    assert_eq!(al.call("read", json!({ "paths": ["z/last", "long"] }))["unread"], json!(["long"]));
    al.read("long");
    assert_says(&al.error("propose", Mcp::change("long", "short\n")), &["have not read all of it"]);
    let read = pages("read", json!({ "path": "long" }), "startLine", "/files/0/nextLine");
    assert_eq!(
        read.iter().map(|page| page["files"][0]["content"].as_str().unwrap()).collect::<String>(),
        text
    );

    let count = |pages: Vec<serde_json::Value>, field| {
        pages.iter().map(|page| page[field].as_array().unwrap().len()).sum::<usize>()
    };
    assert_eq!(count(pages("list", json!({ "path": "wide" }), "cursor", "/next"), "entries"), 300);
    assert_eq!(count(pages("search", json!({ "path": "wide/*" }), "cursor", "/next"), "matches"), 300);
    assert_eq!(
        count(
            pages("search", json!({ "query": "LINE 77", "ignoreCase": true }), "cursor", "/next"),
            "matches"
        ),
        112
    );
    assert_eq!(al.propose("long", "short\n")["status"], "landed");
}

#[test]
fn an_intents_file_reads_as_people_save_it_and_a_bad_line_adds_nothing() {
    let server = Server::with_files(&[("a", "")]);
    let add =
        |text: &str| run(&mut server.ft_command(&server.admin, "intent add demo --file -"), text.as_bytes());
    let good = "{\"title\": \"One\", \"after\": [\"two\"]}\r\n\r\n{\"title\": \"Two\", \"key\": \"two\", \"footprint\": [\"a\"]}\r\n";
    let bad_lines = [
        ("{\"title\": \"x\"", "EOF"),
        ("{\"titel\": \"x\"}", "unknown field `titel`"),
        ("{\"title\": \" \"}", "title is empty"),
        ("{\"title\": \"x\", \"priority\": 11}", "priority runs from 0 to 10"),
        ("{\"title\": \"x\", \"after\": [\"i99\"]}", "no intent i99"),
        ("{\"title\": \"x\", \"key\": \"x\", \"after\": [\"x\"]}", "after itself"),
    ];
    for (line, cause) in bad_lines {
        assert_says(&add(&format!("{good}{line}")).refused(), &["line 4: ", cause, "nothing was added"]);
    }
    assert_eq!(add(&format!("\u{feff}{good}")).ok(), "i1\ni2");
    assert_eq!(add(good).ok(), "i1\ni2");
    assert_eq!(server.ft("intent list demo").ok(), "i1  blocked    One\ni2  open       Two  [a]");
    assert_says(&server.ft("intent amend demo i2 --after i1").refused(), &["after itself"]);
}

#[test]
fn a_retry_after_a_return_serves_the_same_intent_and_hears_of_its_amendment() {
    let server = Server::with_files(&[("limits", "10\n")]);
    let intent = server.ft("intent add demo Use --footprint use").ok();
    let (al, bo) = (server.agent("al"), server.mcp("bo"));
    bo.take();
    bo.read("limits");
    al.land(&[("limits", "20\n")]);
    assert_eq!(bo.propose("use", "10\n")["status"], "returned");
    server.ft(&format!("intent amend demo {intent} --title Other")).ok();
    assert_says(&bo.error("propose", Mcp::change("use", "20\n")), &["amended after you took it"]);

    bo.take();
    bo.read("limits");
    al.land(&[("limits", "30\n")]);
    assert_eq!(bo.propose("use", "21\n")["status"], "returned");
    assert_eq!(bo.propose("use", "30\n")["intentId"], intent);
}

#[test]
fn a_revision_is_held_to_what_was_read_for_the_change_that_it_supersedes() {
    let server = Server::with_files(&[("limits", "10\n")]);
    server.ft("policy demo --protect deploy").ok();
    server.ft("intent add demo Use --footprint deploy").ok();
    let bo = server.mcp("bo");
    let intent = bo.take()["intent"]["id"].clone();
    bo.read("limits");
    assert_eq!(bo.propose("deploy/a", "10\n")["status"], "waiting");
    server.agent("al").land(&[("limits", "20\n")]);
    let mut revision = Mcp::change("use", "10\n");
    revision["intentId"] = intent;
    assert_eq!(bo.call("propose", revision)["reason"]["code"], "stale_read");
}

#[test]
fn a_search_between_two_equal_proposals_does_not_land_the_second() {
    let server = Server::with_files(&[("src/a.ts", "b\n"), ("src/b.js", "b\n")]);
    let (bo, edit) = (
        server.mcp("bo"),
        json!({ "summary": "Add", "files": [{ "path": "src/a.ts", "find": "b\n", "replace": "b\nX\n" }] }),
    );
    bo.call("propose", edit.clone());
    assert_eq!(
        bo.call("search", json!({ "query": "b", "path": "src/*.{ts,js}" }))["matches"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(bo.call("propose", edit)["replayed"], true);
}

#[test]
fn a_push_serves_the_taken_intent_of_its_topic_and_carries_no_other_intents_commits() {
    let server = Server::with_files(&[("a", "0\n")]);
    server.ft("policy demo --preset central").ok();
    let [first, second] =
        ["one", "two"].map(|name| server.ft(&format!("intent add demo {name} --footprint {name}")).ok());
    let (tools, al) = (server.mcp("al"), server.agent("al"));
    let work = |intent: &str| {
        tools.call("take", json!({ "intentId": intent }));
        al.commit(&[(intent, "x\n")], "Work");
        al.try_git(&format!("push origin HEAD:refs/workspaces/al/{intent}"))
    };
    work(&first).ok();
    assert_eq!(server.json(&format!("intent show demo {first}"))["proposalId"], "p1");
    assert_says(&work(&second).refused(), &[&format!("is for {first} and has not landed")]);
    server.ft(&format!("intent withdraw demo {first}")).ok();
    assert_says(
        &al.try_git(&format!("push origin HEAD:refs/workspaces/al/{second}")).refused(),
        &["has not landed"],
    );
}
