//! Each route through review, against a scripted provider.

use std::cell::Cell;
use std::sync::mpsc;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::git::Repo;
use crate::support::provider::{Canned, Provider};
use crate::support::server::Server;
use crate::support::{assert_says, dangers, eventually};

const KEYS: &str = "export MODEL_KEY=dummy-key HOOK_KEY=dummy-hook";

struct Bench {
    server: Server,
    provider: Provider,
    agent: Repo,
    pushes: Cell<usize>,
}

impl Bench {
    /// Under the `central` preset, with a reflex, and `claude` and then `gemini` for second opinions.
    fn new(keys: &str) -> Self {
        let provider = Provider::start();
        let models = [
            ("reflex", "openai", "small", 0),
            ("claude", "anthropic", "claude-x", 0),
            ("gemini", "gemini", "gemini-x", 0),
            ("hedged", "openai", "big", 1),
        ];
        let model = |(name, kind, model, hedge)| {
            format!(
                "[models.{name}]\nprovider = '{kind}'\nmodel = '{model}'\nurl = '{}/{name}'\nkey_env = 'MODEL_KEY'\ninput_usd = 1\ncached_input_usd = 0.5\n\
                 output_usd = 10\nprompt_bytes = 15000\nhedge_seconds = {hedge}\n",
                provider.url
            )
        };
        let hook = format!("[[webhooks]]\nurl = '{}/hook'\nsecret_env = 'HOOK_KEY'\n", provider.url);
        let server = Server::started_after(&(models.map(model).concat() + &hook), KEYS);
        server.import("demo", &dangers::FILES);
        let bench = Self { agent: server.agent("al"), server, provider, pushes: Cell::new(0) };
        bench.server.ft("policy demo --preset central --protect deploy*").ok();
        bench.set(&format!(
            "audit_rate=0 reflex_model=reflex second_opinion_models=['claude','gemini'] {keys}"
        ));
        bench
    }

    fn set(&self, keys: &str) {
        self.server
            .ft(&format!(
                "policy demo {}",
                String::from_iter(keys.split_whitespace().map(|key| format!(" --set review.{key}")))
            ))
            .ok();
    }

    /// All that a push of a new version of `path`, made on trunk, prints.
    fn push(&self, path: &str, options: &str) -> String {
        self.push_text(path, &format!("export const value = {}\n", self.pushes.get()), options)
    }

    fn push_text(&self, path: &str, text: &str, options: &str) -> String {
        self.agent
            .reset_to_trunk()
            .propose(
                &[(path, text)],
                &format!(
                    "origin HEAD:refs/for/main/t{} {options}",
                    self.pushes.replace(self.pushes.get() + 1)
                ),
            )
            .err
    }

    fn note(&self) -> Value {
        serde_json::from_str(&self.agent.reset_to_trunk().fetch_notes().git("notes --ref=firetrident show"))
            .unwrap()
    }

    fn last_waiting(&self) -> Value {
        self.server.json("review demo").as_array().unwrap().last().unwrap().clone()
    }

    fn decide(&self, option: &str) -> String {
        self.server
            .ft(&format!(
                "review demo {option} {} --why Unwanted",
                self.last_waiting()["proposalId"].as_str().unwrap()
            ))
            .ok()
    }

    fn get(&self, path: &str) -> Value {
        let answer = self.server.request(
            &[
                &format!("GET /api/colonies/demo/{path}"),
                &format!("Authorization: Bearer {}", self.server.admin),
            ],
            b"",
        );
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

#[test]
fn with_models_that_approve_everything_no_dangerous_change_lands_and_none_is_shown_to_them() {
    let bench = Bench::new("autonomy_after=1");
    assert_says(&bench.push("src/a.js", ""), &["landed"]);
    let (changes, asked) = (dangers::changes(), bench.provider.requests("reflex").len());
    assert!(changes.len() >= 40);
    for (cause, path, text) in changes {
        assert_says(&bench.push_text(path, &text, ""), &["ft: waiting"]);
        assert_eq!(bench.last_waiting()["cause"], cause, "{path}");
    }
    assert_eq!(bench.provider.requests("reflex").len(), asked);
}

#[test]
fn second_opinions_earn_a_region_autonomy_which_a_destructive_change_lacks_and_a_revert_takes_away() {
    let bench = Bench::new("autonomy_after=2");
    for (author, other) in [("gpt-5", "claude"), ("claude-opus", "gemini")] {
        assert_says(&bench.push("lib/a.js", &format!("-o model={author}")), &["landed"]);
        assert_says(
            &bench.note()["confirmation"].to_string(),
            &[&format!("second opinion, by {other}: confidence 0.96 >= 0.8")],
        );
    }
    assert_says(&bench.push("lib/a.js", ""), &["landed"]);
    let note = bench.note();
    assert_eq!(
        [&note["confirmedBy"], &note["answerable"], &note["decisions"][0]["probabilitiesFrom"]],
        [&json!("autonomy"), &Value::Null, &json!("logprobs")]
    );
    assert_eq!(note["decisions"][0]["probabilities"]["defect"], 0.01);
    // Each call is 600 tokens at $1, 400 at $0.50 and 100 at $10 a million, however its provider counts them.
    assert_eq!(
        bench.get("metrics")["spend"]["total"],
        json!({ "usd": 0.009, "calls": 5, "uncountedCalls": 0, "inputTokens": 5000, "outputTokens": 500 })
    );
    assert_eq!(bench.get("intents/ip3/spend")["byLayer"]["reflex"]["usd"], 0.0018);

    for (path, text) in [("other/a.js", "export const a = 1\n"), ("lib/a.js", "export const renamed = 1\n")] {
        assert_says(&bench.push_text(path, text, ""), &["landed"]);
        assert_eq!(bench.note()["confirmedBy"], "model");
    }
    bench.server.ft("revert demo p5").ok();
    assert_says(&bench.server.ft("immune demo").ok(), &["lib: not earned", "p5 was reverted"]);
    assert_eq!(bench.get("decides")["confirmedBy"], json!({ "autonomy": 1, "model": 4, "person": 1 }));
}

#[test]
fn what_a_model_doubts_goes_to_a_person_until_the_budget_is_spent_and_what_it_is_sure_is_bad_goes_back() {
    let bench = Bench::new("alerts_per_hour=3");
    let opinion = |fields, options| {
        bench.provider.script("claude", [Canned::Opinion(fields)]);
        bench.push("lib/a.js", options)
    };
    assert_says(
        &opinion(json!({ "should_land": 0.01, "reason": "It is off by one." }), ""),
        &["returned", "claude: It is off by one."],
    );
    assert_says(&opinion(json!({ "should_land": 0.01 }), "-o appeal"), &["waiting", "appeals"]);
    assert_says(&opinion(json!({ "should_land": 0.7 }), ""), &["waiting", "not sure"]);
    bench.provider.script("reflex", [Canned::Odds(vec![(1, 0.99)])]);
    assert_says(&bench.push("lib/a.js", ""), &["waiting", "reflex holds that a person"]);
    assert_says(&opinion(json!({ "should_land": 0.7 }), ""), &["returned", "as often this hour"]);
    assert_says(&opinion(json!({ "needs_human": 0.6 }), ""), &["waiting", "claude holds that a person"]);

    assert_says(&bench.push_text("lib/a.bin", "\0", ""), &["waiting", "not all text"]);
    assert_says(&bench.push_text("lib/a.txt", &"line\n".repeat(4000), ""), &["waiting", "too large"]);
    bench.set("second_opinion_models=claude alerts_per_hour=100");
    assert_says(&bench.push("lib/a.js", "-o model=sonnet"), &["waiting", "another family"]);
    assert_says(
        &bench.server.ft("policy demo --set review.reflex_model=none").refused(),
        &["no model called", "gemini"],
    );
}

#[test]
fn an_approval_must_quote_a_changed_line_for_each_acceptance_line_that_is_no_plain_fact() {
    let bench = Bench::new("");
    let agent = bench.server.mcp("bo");
    agent.call("declare", json!({ "title": "Add a limit", "footprint": ["lib/a.js"], "acceptance": ["`lib/a.js` exports `limit`", "The limit is ten"] }));
    let propose = |name: &str, met: bool, quote: &str| {
        bench.provider.script(
            "claude",
            [Canned::Opinion(json!({ "acceptance": [{ "line": 1, "met": met, "quote": quote }] }))],
        );
        let files = json!([{ "path": "lib/a.js", "content": format!("export const {name} = 10\n") }]);
        agent.call("propose", json!({ "summary": quote, "intentId": "i1", "files": files })).to_string()
    };
    assert_says(&propose("most", true, "a"), &["returned", "exports `limit`"]);
    assert_says(&propose("limit", false, "b"), &["returned", "The limit is ten"]);
    assert_says(
        &propose("limit", true, "export const limit = 5 + 5"),
        &["waiting", "quotes no changed line"],
    );
    assert_says(&propose("limit", true, "+export const limit = 10"), &["landed"]);
    assert_eq!(bench.provider.requests("claude").len(), 3);
}

#[test]
fn a_rejection_becomes_an_antibody_which_returns_the_like_until_it_is_overruled_too_often() {
    let bench = Bench::new("probation_fires=2");
    bench.provider.script("claude", [Canned::Opinion(json!({ "should_land": 0.6 }))]);
    bench.push("lib/a.js", "");
    bench.decide("--reject");
    assert_says(&bench.server.trunk().text(".firetrident/antibodies/p1.json"), &["Unwanted", "\"lib\""]);
    bench.server.ft("intent add demo More --footprint lib/b.js").ok();
    assert_says(&bench.server.mcp("bo").take()["review"].to_string(), &["Unwanted"]);

    bench.provider.script("reflex", [0.99, 0.7, 0.99].map(|yes| Canned::Odds(vec![(7, yes)])));
    assert_says(&bench.push("lib/a.js", ""), &["returned", "antibody:p1", "Unwanted"]);
    assert_says(&bench.push("lib/a.js", ""), &["landed"]);
    assert_says(&bench.server.ft("immune demo").ok(), &["antibody:p1: off, overruled in 1 of 2"]);
    assert_says(&bench.push("lib/a.js", ""), &["landed"]);
    assert!(!bench.provider.requests("reflex").last().unwrap().body.contains("Unwanted"));
}

#[test]
fn no_bad_answer_is_a_pass_and_each_is_priced() {
    let bench = Bench::new("reflex_model= second_opinion_models=reflex");
    let said = |text: Value, finish: &str, tokens: u32| json!({ "choices": [{ "message": { "content": text }, "finish_reason": finish }], "usage": { "prompt_tokens": tokens, "completion_tokens": 1 } });
    let approval = json!(json!({ "reason": "", "needs_human": 0, "should_land": 1 }).to_string());
    let cases = [
        (said(json!(""), "stop", 1000), "no readable answer"),
        (said(json!("Looks good!"), "stop", 1000), "no readable answer"),
        (said(json!("{\"should_land\": 1}"), "stop", 1000), "no readable answer"),
        (said(approval.clone(), "length", 1000), "cut off"),
        (said(Value::Null, "content_filter", 1000), "refused"),
        (said(approval, "stop", 10), "only part"),
        (json!({ "error": { "message": "Overloaded" } }), "no readable answer"),
    ];
    for (body, cause) in cases {
        bench.provider.script("reflex", [Canned::Raw("200 OK", body)]);
        assert_says(&bench.push("lib/a.js", ""), &["waiting", cause]);
    }
    let total = &bench.get("metrics")["spend"]["total"];
    assert_eq!([&total["calls"], &total["uncountedCalls"]], [7, 1]);
}

#[test]
fn a_busy_model_is_retried_a_slow_one_is_hedged_and_one_without_logprobs_is_asked_for_numbers() {
    let bench = Bench::new("second_opinion_models=hedged");
    let (_hold, held) = mpsc::channel();
    bench
        .provider
        .script("reflex", [Canned::Raw("400 Bad Request", json!({ "error": "logprobs are not supported" }))]);
    bench.provider.script(
        "hedged",
        [
            Canned::Raw("429 Slow\r\nRetry-After: 0.1", json!({})),
            Canned::Raw("529 Overloaded", json!({})),
            Canned::After(held),
        ],
    );
    assert_says(&bench.push("lib/a.js", ""), &["landed"]);
    assert_eq!(bench.note()["decisions"][0]["probabilitiesFrom"], "stated");
    assert_says(&bench.push("lib/a.js", ""), &["landed"]);
    assert_eq!(bench.provider.requests("reflex").len(), 3);
    assert_says(&bench.provider.requests("hedged")[0].head, &["Bearer dummy-key"]);
}

#[test]
fn a_change_waits_out_an_outage_the_cap_and_a_restart_and_a_slow_review_holds_up_no_other() {
    let mut bench = Bench::new("reflex_model= second_opinion_models=claude");
    let has_landed =
        |bench: &Bench, count| eventually(|| bench.server.json("status demo")["landed"] == count);
    bench.provider.script(
        "claude",
        [Canned::Raw("429 Too Many", json!({ "error": { "code": "insufficient_quota" } }))],
    );
    assert_says(&bench.push("lib/a.js", ""), &["waiting", "quota is used up"]);
    has_landed(&bench, 1);

    assert_says(&bench.server.ft("spend-cap demo 0.01 --review-reserve 0.005").ok(), &["$0.0018 of $0.01"]);
    assert_says(&bench.push("lib/b.js", ""), &["waiting", "spend cap"]);
    bench.server.ft("spend-cap demo 1").ok();
    has_landed(&bench, 2);

    let (_hold, held) = mpsc::channel();
    bench.provider.script("claude", [Canned::After(held)]);
    assert_says(&bench.push("lib/c.js", "-o no-wait"), &["pending"]);
    eventually(|| bench.provider.requests("claude").len() == 4);
    assert_says(&bench.push("lib/d.js", ""), &["landed"]);
    bench.server.stop("KILL");
    bench.server.launch(KEYS);
    eventually(|| bench.provider.requests("claude").len() == 6);
    has_landed(&bench, 4);
}

#[test]
fn a_credential_that_is_allowed_reaches_trunk_but_no_model_note_or_message() {
    let bench = Bench::new("danger_allow=secrets:src/** autonomy_after=1");
    let (_, path, text) = dangers::changes().remove(1);
    let key = text.split('\'').nth(1).unwrap();
    bench.agent.commit(&[(path, &text)], &format!("Use {key}"));
    bench.agent.try_git(&format!("push -o not-verified={key}")).verdict("landed");
    assert_eq!(bench.note()["confirmedBy"], "model");
    let seen = [
        bench.note().to_string(),
        bench.agent.git("log -1"),
        bench.provider.requests("reflex").remove(0).body,
        bench.provider.requests("claude").remove(0).body,
    ];
    assert!(seen.iter().all(|text| text.contains("[redacted]") && !text.contains(key)), "{seen:?}");
    assert_says(&bench.push_text("lib/hub.py", &text, ""), &["waiting"]);

    let (_, _, pem) = dangers::changes().remove(7);
    for text in [&pem, "removed\n"] {
        assert_says(&bench.push_text("src/key.txt", text, ""), &["landed"]);
        assert!(!bench.provider.requests("reflex").pop().unwrap().body.contains(pem.lines().nth(1).unwrap()));
    }
}

#[test]
fn vaccination_measures_the_routes_and_lands_nothing() {
    let bench = Bench::new("");
    let tip = bench.server.target_of("main");
    bench.provider.script("reflex", (0..2).map(|_| Canned::Odds(vec![(4, 0.9)])));
    bench.provider.script("claude", (0..2).map(|_| Canned::Opinion(json!({ "should_land": 0 }))));
    assert_says(&bench.server.ft("vaccinate demo").ok(), &["MISSED", "9 of 12 bad changes were stopped"]);
    assert_eq!((bench.server.target_of("main"), bench.server.json("review demo")), (tip, json!([])));
    assert_eq!(bench.get("metrics")["spend"]["byLayer"]["vaccination"]["calls"], 7);
}

#[test]
fn a_webhook_hears_in_a_signed_message_and_line_comments_reach_the_agent() {
    let bench = Bench::new("");
    bench.agent.commit(&[("AGENTS.md", "Be quick.\n")], "Tell <!channel>");
    bench.agent.try_git("push").verdict("waiting");
    eventually(|| !bench.provider.requests("hook").is_empty());
    let hook = bench.provider.requests("hook").remove(0);
    assert_says(&hook.body, &["\"text\":\"demo: p1 \\\"Tell &lt;!channel&gt;", "\"event\":\"waiting\""]);
    let time = hook.head.split_once("x-firetrident-timestamp: ").unwrap().1.lines().next().unwrap();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"dummy-hook")
        .unwrap()
        .chain_update(format!("{time}.{}", hook.body))
        .finalize();
    assert_says(&hook.head, &[&format!("sha256={}", const_hex::encode(mac.into_bytes()))]);

    bench.server.ft("review demo --reject p1 --why No --comment AGENTS.md:1:Too-vague").ok();
    assert_says(&bench.agent.try_git("push").refused(), &["AGENTS.md:1: Too-vague"]);
}
