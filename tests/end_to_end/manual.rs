//! The manual against the binary. With `UPDATE_MANUAL=1`, the generated pages are written afresh.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::assert_says;
use crate::support::git::{Repo, run};
use crate::support::server::{FT, Server};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The pages that are not generated, each with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let mut paths = Vec::from_iter(
        fs::read_dir(project("docs"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .chain([project("README.md")]),
    );
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn assert_generated(name: &str, title: &str, body: &str) {
    let (path, text) = (
        project(&format!("docs/reference/{name}.md")),
        format!("# {title}\n\nThis page is generated from the program.\n{body}"),
    );
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == text,
        "{name}.md is out of date: run `UPDATE_MANUAL=1 cargo test manual`"
    );
}

#[test]
fn the_command_reference_is_what_help_prints() {
    fn section(server: &Server, words: &str) -> String {
        let help = server.ft(&format!("{words} -h")).ok();
        let below = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .map_while(|line| line.split_whitespace().next());
        let below = String::from_iter(
            below.filter(|name| *name != "help").map(|name| section(server, &format!("{words} {name}"))),
        );
        let is_everywhere = |line: &&str| {
            !words.is_empty()
                && ["-h, --help", "--json", "help "].iter().any(|it| line.trim().starts_with(it))
        };
        let help =
            Vec::from_iter(help.lines().filter(|line| !is_everywhere(line)).map(str::trim_end)).join("\n");
        format!("\n## `ft{words}`\n\n```text\n{}\n```\n{below}", help.trim_end_matches("Options:").trim_end())
    }
    assert_generated("cli", "Commands", &section(&Server::start(), ""));
}

#[test]
fn the_tool_reference_is_what_mcp_lists() {
    let (server, mut body) = (Server::with_files(&[("a", "")]), String::new());
    for tool in server.mcp("al").rpc("tools/list", json!({}))["tools"].as_array().unwrap() {
        let (schema, words) = (&tool["inputSchema"], |text: &serde_json::Value| {
            text.as_str().unwrap_or_default().replace('\n', " ")
        });
        body += &format!(
            "\n## `{}`\n\n{}\n\n| Argument | Type | |\n|---|---|---|\n",
            words(&tool["name"]),
            words(&tool["description"])
        );
        for (name, argument) in schema["properties"].as_object().unwrap() {
            let need = if schema["required"].as_array().is_some_and(|all| all.contains(&json!(name))) {
                ", required"
            } else {
                ""
            };
            body += &format!(
                "| `{name}` | {}{need} | {} |\n",
                words(&argument["type"]),
                words(&argument["description"])
            );
        }
    }
    assert_generated("mcp", "MCP tools", &body);
}

#[test]
fn the_policy_reference_has_every_key_and_a_page_explains_each() {
    let (pages, mut unexplained) = (pages(), Vec::new());
    let mut body = String::from("\n| Key | Default | Explained in |\n|---|---|---|\n");
    for (key, default) in config::Policy::default().keys() {
        // A page's table may leave out a section that the page names.
        let (section, name) = key.split_once('.').unwrap();
        let score = |text: &str| {
            let is_named = |line: &str| {
                line.contains(&format!("`{key}`"))
                    || (line.contains(&format!("`{name}`")) && text.contains(&format!("{section}.")))
            };
            (
                text.lines().any(|line| line.starts_with('|') && is_named(line)),
                text.contains(&key) || is_named(text),
                text.matches(&key).count(),
            )
        };
        let (page, text) = pages
            .iter()
            .filter(|(page, _)| !page.ends_with("simulator.md"))
            .max_by_key(|(_, text)| score(text))
            .unwrap();
        unexplained.extend((!score(text).1).then(|| key.clone()));
        body += &format!(
            "| `{key}` | `{default}` | [{}](../{}) |\n",
            &text.lines().next().unwrap()[2..],
            page.file_name().unwrap().display()
        );
    }
    assert_eq!(unexplained, [""; 0]);
    assert_generated("policy", "Policy keys", &body);
}

#[test]
fn every_link_leads_to_a_page_and_a_heading_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(project("README.md")).unwrap();
    for (page, text) in pages() {
        assert!(
            page.ends_with("README.md")
                || readme.contains(&format!("(docs/{})", page.file_name().unwrap().display())),
            "{page:?}"
        );
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.starts_with("http"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = fs::read(if file.is_empty() { page.clone() } else { page.with_file_name(file) })
                .unwrap_or_else(|_| panic!("{page:?}: {link}"));
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['`', ','], "")
            };
            assert!(
                heading.is_empty()
                    || String::from_utf8_lossy(&target)
                        .lines()
                        .any(|line| line.starts_with('#') && anchor(line) == heading),
                "{page:?}: {link}"
            );
        }
    }
}

/// Runs a page's shell blocks, with the binary under test for one that is built, and a script for `claude`.
fn replay(page: &str) -> String {
    let server = Server::start();
    Repo::init(server.path("src/shop"), &[("README.md", "# Shop\n"), ("src/api/links.py", "LIMIT = 1\n")]);
    let claude = "#!/bin/sh\necho 'RATE = 5' >src/api/rate.py\necho '{\"type\":\"result\",\"subtype\":\"success\",\"result\":\"Limit the rate\"}'\n";
    fs::create_dir(server.path("bin")).unwrap();
    fs::write(server.path("bin/claude"), claude).unwrap();
    fs::set_permissions(server.path("bin/claude"), fs::Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(FT, server.path("bin/ft")).unwrap();

    let text = fs::read_to_string(project(page))
        .unwrap()
        .replace("cargo run --release --", "ft")
        .replace("127.0.0.1:7420", &server.http);
    let lines = text.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines());
    let script = Vec::from_iter(lines.filter(|line| {
        !["cargo test", "cargo install", "ft serve"].iter().any(|done| line.starts_with(done))
    }));
    let script = format!("exec 2>&1; export PATH=$PWD/bin:$PATH FT_DATA=$PWD/data\n{}", script.join("\n"));
    run(server.command("sh").args(["-ec", &script]), b"").ok() + &server.ft("intent list shop").ok()
}

#[test]
fn the_commands_of_the_readme_and_of_getting_started_work() {
    assert_says(&replay("README.md"), &["ft: landed p1", "/signin?link=", "done"]);
    assert_says(
        &replay("docs/getting-started.md"),
        &["ft: landed p1", "ft: waiting p2", "Say when we are open", "done"],
    );
}
