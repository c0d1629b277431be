//! The doors to the tools, and the ways in which MCP clients differ.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::assert_says;
use crate::support::mcp::Mcp;
use crate::support::server::Server;

#[test]
fn schemas_are_plain_enough_for_strict_clients() {
    let al = Server::with_files(&[("a", "")]);
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    assert!(al.mcp("al").rpc("initialize", hello)["instructions"].as_str().unwrap().len() <= 2000);
    for tool in al.mcp("al").rpc("tools/list", json!({}))["tools"].as_array().unwrap() {
        let schema = tool["inputSchema"].to_string();
        assert_eq!(tool["inputSchema"]["type"], "object");
        assert!(
            !["$ref", "anyOf", "oneOf", "allOf", "\"format\"", "\"type\":["]
                .iter()
                .any(|odd| schema.contains(odd)),
            "{schema}"
        );
        assert!(tool["description"].as_str().unwrap().len() > 50);
    }
}

#[test]
fn numbers_flags_and_lists_are_accepted_as_strings() {
    let server = Server::with_files(&[("a", "1\n2\n"), ("7", "")]);
    let al = server.mcp("al");
    assert_eq!(
        al.call("read", json!({ "paths": "[\"a\"]", "startLine": "2" }))["files"][0]["content"],
        "2\n"
    );
    assert_eq!(al.call("read", json!({ "paths": "7" }))["files"][0]["content"], "");
    let files = "[{\"path\": \"7\", \"delete\": \"true\", \"content\": null}]";
    assert_eq!(
        al.call("propose", json!({ "summary": "Go", "files": files, "wait": "30" }))["status"],
        "landed"
    );
    assert_says(&al.error("take", json!({ "wait": "soon" })), &["validation: wait: "]);
}

#[test]
fn a_call_answers_pending_in_time_and_a_client_that_has_gone_is_given_no_work() {
    let server = Server::with_files(&[("a", "")]);
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "take", "arguments": { "wait": 600 } } }).to_string();
    let mut gone = TcpStream::connect(&server.http).unwrap();
    let token = server.token("gone", "agent");
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
    );
    write!(gone, "{head}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    server.ft("pause demo").ok();
    gone.shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(gone).unwrap(), "");

    let (intent, al) = (server.ft("intent add demo One").ok(), server.mcp("al"));
    assert_eq!(al.take()["intent"]["id"], intent);
    let pending = al.propose("b", "x\n");
    assert_eq!(pending.as_object().unwrap().keys().take(2).collect::<Vec<_>>(), ["proposalId", "status"]);
    assert_eq!(
        al.call("inbox", json!({ "proposalId": pending["proposalId"], "wait": 0.05 }))["status"],
        "pending"
    );
    server.ft("resume demo").ok();
    assert_eq!(
        al.call("inbox", json!({ "proposalId": pending["proposalId"], "wait": 30 }))["status"],
        "landed"
    );
}

#[test]
fn only_configured_host_names_are_served_and_probes_get_true_answers() {
    let server =
        Server::configured("public_url = \"https://ft.example.test\"\nallowed_hosts = [\"firetrident\"]\n");
    let token = format!("Authorization: Bearer {}", server.admin);
    let ping = |headers: &[&str]| {
        let start = [&["POST /mcp", "Content-Type: application/json"], headers].concat();
        server.request(&start, br#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#)
    };
    for host in ["Host: ft.example.test", "Host: firetrident:7420", "Host: [::1]:1"] {
        assert_says(&ping(&[host, &token]), &[" 200 "]);
    }
    assert_says(&ping(&["Host: other.test", &token]), &[" 403 ", "allowed_hosts"]);
    assert_says(&ping(&["Host: localhost", "Origin: https://other.test", &token]), &[" 403 "]);
    assert_says(
        &ping(&["Host: localhost", "Authorization: Bearer ${FT_TOKEN}"]),
        &[" 401 ", "a variable's name"],
    );
    assert_says(&server.request(&["GET /mcp", &token], b""), &[" 405 "]);
    assert_says(&server.request(&["GET /.well-known/oauth-protected-resource"], b""), &[" 404 "]);
}

#[test]
fn a_greedy_agent_is_told_when_to_come_back_and_others_are_not_held_up() {
    let server = Server::with_files(&[("a", "")]);
    server.ft("policy demo --set agents.calls_per_second=0.01 --set agents.call_burst=2").ok();
    let [greedy, honest] = ["a", "b"].map(|name| server.mcp("fleet").join(json!({ "name": name })));
    let error = (0..3).find_map(|_| greedy.try_call("inbox", json!({})).err()).unwrap();
    assert_eq!(
        (&error["kind"], &error["retryable"], &error["status"]),
        (&json!("rate_limit"), &json!(true), &json!(429))
    );
    assert!(error["retryAfterMs"].as_u64().unwrap() > 1000);
    assert_eq!(honest.propose("b", "x\n")["status"], "landed");
}

#[test]
fn an_identity_takes_its_own_token_and_its_own_key() {
    let server = Server::with_files(&[("a", "")]);
    let joined = server.mcp("al").call("join", json!({ "name": "x" }));
    assert_ne!(server.mcp("al").call("join", json!({ "name": "x" }))["agentId"], joined["agentId"]);
    assert_says(&server.mcp("al").error("join", json!({ "agentId": joined["agentId"] })), &["auth: "]);
    let borrowed = server
        .mcp("bo")
        .rpc("tools/call", json!({ "name": "sense", "arguments": { "resumeKey": joined["resumeKey"] } }));
    assert_eq!(borrowed["structuredContent"]["error"]["kind"], "auth");

    let reader = server.mcp_with(&server.token("ro", "reader"));
    assert_eq!(reader.read("a")["files"][0]["content"], "");
    assert_says(&reader.error("propose", Mcp::change("b", "")), &["auth: ro has the role reader"]);
    let admin = server.mcp_with(&server.admin);
    assert_says(&admin.error("take", json!({})), &["call join with colony"]);
    assert_eq!(admin.join(json!({ "colony": "demo" })).propose("b", "")["status"], "landed");
}

#[test]
fn rest_has_the_same_tools_and_describes_them() {
    let server = Server::with_files(&[("a", "")]);
    let token = format!("Authorization: Bearer {}", server.token("al", "agent"));
    let post = |tool: &str, body: Value| {
        server.request(&[&format!("POST /api/colonies/demo/{tool}"), &token], body.to_string().as_bytes())
    };
    assert_says(&post("propose", Mcp::change("b", "x\n")), &[" 200 ", "\"status\":\"landed\""]);
    assert_says(&post("propose", Mcp::change("a", "x\n")), &[" 400 ", "\"kind\":\"validation\""]);
    assert_says(&server.request(&["GET /api/about"], b""), &["\"field.claims\":true", "/mcp"]);
    assert_says(
        &server.request(&["GET /api/openapi.json"], b""),
        &["/api/colonies/{colony}/take", "notVerified"],
    );
}

#[test]
fn each_ft_mcp_process_is_an_agent_of_its_own() {
    let server = Server::with_files(&[("a", "")]);
    let identity = || {
        let mut process = server
            .ft_command(&server.token("al", "agent"), "mcp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut input, mut output) =
            (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()).lines());
        let mut ask = |method, params| {
            writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
                .unwrap();
            serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["result"]["structuredContent"]["agentId"].take()
        };
        ask(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } }),
        );
        let [first, again] = [0, 1].map(|_| ask("tools/call", json!({ "name": "sense" })));
        assert!(first.is_string() && first == again);
        drop(input);
        assert!(process.wait().unwrap().success());
        first
    };
    assert_ne!(identity(), identity());
}
