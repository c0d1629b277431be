//! `ft connect`, and the hook and `ft propose` in a clone that it has set up.

use std::fs;

use serde_json::{Value, json};

use crate::support::git::{Ran, Repo, run};
use crate::support::server::Server;
use crate::support::{assert_says, eventually};

fn ft_in(server: &Server, clone: &Repo, arguments: &str, input: &str) -> Ran {
    run(server.ft_command(&server.token("al", "agent"), arguments).current_dir(&clone.path), input.as_bytes())
}

fn read(server: &Server, clone: &Repo, path: &str) -> String {
    let payload = json!({ "hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": { "file_path": clone.path.join(path) } });
    ft_in(server, clone, "hook", &payload.to_string()).ok()
}

fn land(server: &Server, path: &str, text: &str) {
    let other = server.mcp("bo");
    other.read(path);
    assert_eq!(other.propose(path, text)["status"], "landed");
}

#[test]
fn every_text_on_connecting_is_the_same_names_only_real_tools_and_holds_no_credential() {
    let server = Server::with_files(&[("a.txt", "a\n")]);
    let guide = server.ft("connect demo").ok();
    for path in ["/start.md?colony=demo", "/api/colonies/demo/skill"] {
        assert_says(&server.request(&[&format!("GET {path}")], b""), &[&guide]);
    }
    assert!(!guide.contains(&server.admin) && hooks::review::redact(&guide) == guide);
    let listed = server.mcp("al").rpc("tools/list", json!({}));
    let is_known = |word: &str| {
        listed["tools"]
            .as_array()
            .unwrap()
            .iter()
            .any(|tool| tool["name"] == word || !tool["inputSchema"]["properties"][word].is_null())
    };
    let prose: String = guide.split("```").step_by(2).collect();
    for quoted in prose.split('`').skip(1).step_by(2) {
        match quoted.split(' ').collect::<Vec<_>>()[..] {
            ["ft", command, ..] => drop(server.ft(&format!("{command} --help")).ok()),
            [word] if word.chars().all(char::is_alphabetic) => {
                assert!(is_known(word) || word == "firetrident", "{word}")
            }
            _ => {}
        }
    }
}

#[test]
fn settings_are_merged_into_what_is_there_and_stay_out_of_commits() {
    let server = Server::with_files(&[("a.txt", "a\n")]);
    let clone = server.agent("al");
    let own = [
        (".vscode/mcp.json", "\u{feff}{\r\n  // Mine\r\n  \"servers\": { \"other\": {}, },\r\n}\r\n"),
        (".codex/config.toml", "# Mine\nmodel = 'other'\n"),
        (".gemini/settings.json", "{ \"hooks\": { \"AfterTool\": [\"other\"] } }"),
    ];
    for (path, text) in own {
        fs::create_dir_all(clone.path.join(path).parent().unwrap()).unwrap();
        fs::write(clone.path.join(path), text).unwrap();
    }
    let connect =
        "connect --write --client claude --client codex --client gemini --client cursor --client vscode";
    ft_in(&server, &clone, connect, "").ok();
    let first = own.map(|(path, _)| clone.text(path));
    first.iter().for_each(|text| assert_says(text, &["other", "firetrident", "/mcp"]));
    assert_says(&first[0], &["// Mine\r\n"]);
    ft_in(&server, &clone, connect, "").ok();
    assert_eq!(
        (own.map(|(path, _)| clone.text(path)), clone.git("status --porcelain")),
        (first, String::new())
    );

    fs::write(clone.path.join(".mcp.json"), "{ broken").unwrap();
    assert_says(&ft_in(&server, &clone, connect, "").refused(), &[".mcp.json", "nothing was written"]);
    let ask = |host: &str| {
        ft_in(
            &server,
            &clone,
            &format!("credential http://{} get", server.http),
            &format!("protocol=http\nhost={host}\n\n"),
        )
        .ok()
    };
    assert_says(&ask(&server.http), &[&server.token("al", "agent")]);
    assert_eq!(ask("elsewhere.example"), "");
}

#[test]
fn a_rebase_does_not_hide_a_stale_read_and_reading_again_mends_it() {
    let server = Server::with_files(&[("limit.txt", "1\n"), ("use.txt", "a\n")]);
    let clone = server.agent("al");
    read(&server, &clone, "limit.txt");
    fs::write(clone.path.join("use.txt"), "b\n").unwrap();
    read(&server, &clone, "use.txt");
    fs::write(clone.path.join("use.txt"), "c\n").unwrap();
    land(&server, "limit.txt", "2\n");
    ft_in(&server, &clone, "sync", "").ok();
    assert_says(&ft_in(&server, &clone, "propose -m Use", "").out, &["stale_read", "limit.txt"]);
    read(&server, &clone, "limit.txt");
    assert_says(&ft_in(&server, &clone, "propose --json", "").ok(), &["landed", "\"reads\":2"]);

    // What has landed takes its reads along, and is the ground for the next ones.
    read(&server, &clone, "use.txt");
    land(&server, "limit.txt", "3\n");
    fs::write(clone.path.join("new.txt"), "n\n").unwrap();
    assert_says(&ft_in(&server, &clone, "propose -m More --json", "").ok(), &["landed", "\"reads\":1"]);
}

#[test]
fn the_hook_reads_each_programs_payloads_passes_news_on_and_never_fails() {
    let server = Server::with_files(&["a", "b", "c", "d"].map(|name| (name, "1\n")));
    let clone = server.agent("al");
    let payloads = [
        json!({ "hook_event_name": "AfterTool", "tool_name": "read_file", "tool_input": { "file_path": "a" } }),
        json!({ "hook_event_name": "postToolUse", "tool_name": "Shell", "tool_input": { "command": "head b /etc/hostname" }, "workspace_roots": [clone.path] }),
        json!({ "hook_event_name": "PostToolUse", "tool_name": "read_file", "tool_input": { "filePath": clone.path.join("c") } }),
        json!({ "hook_event_name": "Unheard", "tool_name": "Read", "tool_input": 7 }),
    ];
    for payload in payloads.iter().map(Value::to_string).chain(["", "[1", "null"].map(String::from)) {
        assert_eq!(ft_in(&server, &clone, "hook", &payload).ok(), "");
    }
    ft_in(&server, &clone, "connect --write --client claude", "").ok();
    ["a", "b", "c", "d"].iter().for_each(|path| land(&server, path, "2\n"));
    ft_in(&server, &clone, "hook --ask", "").ok();
    let mut news = String::new();
    eventually(|| {
        news += &read(&server, &clone, ".gitignore");
        ["a", "b", "c"].iter().all(|path| news.contains(&format!("{path} has changed")))
    });
    assert!(news.contains("additionalContext") && !news.contains("d has changed"), "{news}");
}

#[test]
fn a_file_written_whole_from_an_older_version_does_not_undo_what_it_has_gained() {
    let server = Server::with_files(&[("a.js", "export const a = 1\n")]);
    let late = server.mcp("al");
    late.read("a.js");
    land(&server, "a.js", "export const a = 1\nexport const b = 2\n");
    late.call("checkout", json!({}));
    assert_eq!(late.propose("a.js", "export const a = 3\n")["reason"]["code"], "stale_read");
}
