//! `ft run`, with shell commands for programs and a scripted model for the built-in agent.

use std::fs;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::git::{Ran, run};
use crate::support::provider::{Canned, Provider};
use crate::support::server::Server;
use crate::support::{assert_says, eventually};

fn colony(intents: &[&str]) -> Server {
    let server = Server::with_files(&[("count.txt", "0\n")]);
    intents.iter().for_each(|title| drop(server.ft(&format!("intent add demo {title} --force")).ok()));
    server
}

fn launch(server: &Server, flags: &str, script: &str) -> Ran {
    run(server.ft_command(&server.admin, &format!("run demo --json {flags} --command")).arg(script), b"")
}

/// Returns once the program has made `started`, in the server's folder.
fn start(server: &Server, script: &str) -> Child {
    let mut command = server.ft_command(&server.admin, "run demo --command");
    let child = command.arg(script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| server.path("started").exists());
    child
}

fn statuses(server: &Server) -> Vec<String> {
    server
        .json("intent list demo")
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["status"].as_str().unwrap().into())
        .collect()
}

fn last_note(server: &Server) -> Value {
    let trunk = server.trunk();
    trunk.git("fetch --quiet origin refs/notes/*:refs/notes/*");
    serde_json::from_str(&trunk.git("notes --ref=firetrident show")).unwrap()
}

#[test]
fn agents_that_all_increment_one_counter_lose_no_update() {
    let server = colony(&["Add"; 8]);
    let script = "test -z \"$FT_TOKEN\" && grep -q Add && echo $(($(cat count.txt) + 1)) > count.txt && echo 'Cost: 0.25'";
    launch(&server, "-n 4 --model m1", script).ok();
    assert_eq!((server.trunk().text("count.txt"), statuses(&server)), ("8\n".into(), vec!["done".into(); 8]));
    let agent = &last_note(&server)["agent"];
    assert_eq!((&agent["model"], &agent["modelKnown"]), (&json!("m1"), &json!("declared")));
    assert!(agent["usage"]["usd"].as_f64() >= Some(0.25));
}

#[test]
fn a_run_takes_no_more_work_once_its_budget_is_spent() {
    let server = colony(&["One", "Two", "Three"]);
    assert_says(
        &launch(&server, "--budget 1", "touch $FT_INTENT; echo 'Cost: 0.5'").ok(),
        &["budget", "\"landed\":2"],
    );
}

#[test]
fn a_program_that_fails_at_everything_stops_the_run_and_leaves_the_intents_open() {
    let server = colony(&["One", "Two"]);
    assert_says(
        &launch(&server, "", "head -c 300 /dev/urandom; echo 'not logged in' >&2; exit 3").refused(),
        &["in a row", "not logged in"],
    );
    assert_eq!(statuses(&server), ["open", "open"]);
    let missing = run(server.ft_command(&server.admin, "run demo --agent codex").env("PATH", ""), b"");
    assert_says(&missing.refused(), &["not on PATH", "npm install"]);
}

#[test]
fn work_that_hangs_is_kept_as_a_draft_and_what_cannot_be_done_goes_to_a_person() {
    let server = colony(&["Fine --priority 9", "Hangs", "Idles --priority 7", "Refuses --priority 5"]);
    let script = "case $FT_INTENT in i1) touch fine;; i2) echo half > half.txt; sleep 600;; i4) echo 'Cannot: no such API';; esac";
    let summary: Value = serde_json::from_str(&launch(&server, "--timeout 1", script).ok()).unwrap();
    assert_eq!(statuses(&server), ["done", "escalated", "escalated", "escalated"]);
    assert_says(&server.ft("status demo").ok(), &["had not finished", "changed nothing", "no such API"]);
    let clone = server.clone_as("olga", "owner", crate::support::server::Transport::Http, "");
    clone.git(&format!("fetch --quiet origin {}", summary["drafts"][0].as_str().unwrap()));
    assert_eq!(clone.git("show FETCH_HEAD:half.txt"), "half");
}

#[test]
fn a_nested_repository_lands_as_files_and_what_a_setup_made_stays_out() {
    let server = colony(&["One"]);
    let mut command = server.ft_command(&server.admin, "run demo --command");
    command.args([
        "mkdir v && cp 'local [1].cfg' v/lib.txt && git init -q v",
        "--setup",
        "echo kept > 'local [1].cfg'",
    ]);
    run(&mut command, b"").ok();
    assert_eq!(server.trunk().git("ls-files"), "count.txt\nv/lib.txt");
}

#[test]
fn what_an_early_try_made_is_in_the_draft() {
    let server = colony(&["One"]);
    let summary = launch(&server, "", "test -e ~/tried || { touch ~/tried precious; exit 1; }").ok();
    assert_says(&summary, &["admin/draft-i1-"]);
}

#[test]
fn an_interrupted_run_saves_a_draft_and_gives_the_intent_back() {
    let server = colony(&["One"]);
    let child = start(&server, "echo half > half.txt; touch ~/started; sleep 600");
    run(server.command("sh").args(["-c", &format!("kill -INT {}", child.id())]), b"").ok();
    assert_says(
        &String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(),
        &["interrupted", "admin/draft-i1-"],
    );
    assert_eq!(statuses(&server), ["open"]);
}

#[test]
fn a_run_outlasts_a_restart_of_the_server() {
    let mut server = colony(&["One"]);
    let child = start(&server, "touch done ~/started; until test -e ~/killed; do sleep 0.05; done");
    server.stop("KILL");
    fs::write(server.path("killed"), "").unwrap();
    server.launch("");
    assert!(child.wait_with_output().unwrap().status.success());
    assert_eq!(statuses(&server), ["done"]);
}

fn with_builtin() -> (Server, Provider) {
    let provider = Provider::start();
    let model = |name| {
        format!(
            "[models.{name}]\nprovider = 'openai'\nmodel = '{name}'\nurl = '{}/{name}'\ninput_usd = 1\noutput_usd = 1\n",
            provider.url
        )
    };
    let server = Server::configured(&(model("small") + &model("large")));
    server.import("demo", &[("count.txt", "0\n"), ("a.js", "export const a = 1\n")]);
    server.ft("policy demo --set agents.model=small --set agents.stronger_model=large").ok();
    server.ft("intent add demo Count --footprint count.txt").ok();
    (server, provider)
}

/// A turn that replaces text in a file, and proposes that.
fn editing(path: &str, find: &str, replace: &str) -> Canned {
    calling(&[
        ("replace", json!({ "path": path, "find": find, "replace": replace })),
        ("propose", json!({ "summary": "Edit" })),
    ])
}

fn calling(calls: &[(&str, Value)]) -> Canned {
    let call = |(name, arguments): &(&str, Value)| json!({ "id": name, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
    let choice = json!({ "message": { "tool_calls": Value::from_iter(calls.iter().map(call)) }, "finish_reason": "tool_calls" });
    Canned::Raw(
        "200 OK",
        json!({ "choices": [choice], "usage": { "prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100 } }),
    )
}

#[test]
fn the_builtin_agent_steps_up_after_two_returns_and_its_model_is_observed() {
    let (server, provider) = with_builtin();
    provider.script("small", [editing("a.js", "= 1", "= ("), editing("a.js", "= 1", "= [")]);
    provider.script("large", [calling(&[("nonsense", json!({}))]), editing("count.txt", "0", "1")]);
    server.ft("run demo --agent builtin -n 2").ok();
    let note = last_note(&server);
    assert_eq!(
        (&note["agent"]["model"], &note["agent"]["modelKnown"]),
        (&json!("large"), &json!("observed"))
    );
    assert_eq!(
        (&note["agent"]["usage"]["calls"], &note["reads"][0]["known"]),
        (&json!(4), &json!("observed"))
    );
    assert_says(&provider.requests("large")[1].body, &["broken_syntax", "unknown variant"]);
    assert_says(&server.ft_as(&server.token("al", "agent"), "run demo --agent builtin").ok(), &["no work"]);
    server.ft("intent add demo More").ok();
    assert_says(
        &server.ft_as(&server.token("al", "agent"), "run demo --agent builtin").refused(),
        &["takes owner"],
    );
}

#[test]
fn the_servers_own_agent_rereads_what_moves_while_it_thinks_and_escalates() {
    let (server, provider) = with_builtin();
    let (release, held) = std::sync::mpsc::channel();
    provider.script(
        "small",
        [
            Canned::After(held),
            editing("count.txt", "5", "6"),
            calling(&[("escalate", json!({ "report": "No such file" }))]),
        ],
    );
    server.ft("policy demo --set agents.builtin=1").ok();
    eventually(|| !provider.requests("small").is_empty());
    let other = server.mcp("bo");
    other.read("count.txt");
    other.propose("count.txt", "5\n");
    drop(release);
    eventually(|| statuses(&server) == ["done"]);
    assert_eq!(server.trunk().text("count.txt"), "6\n");
    assert_says(&provider.requests("small")[1].body, &["count.txt has changed"]);
    server.ft("intent add demo Impossible").ok();
    eventually(|| statuses(&server) == ["done", "escalated"]);
}
