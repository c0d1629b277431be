//! Every route, with every role, with another colony's owner, and with nobody.

use std::collections::BTreeSet;

use crate::support::browser::{Browser, status_of};
use crate::support::server::Server;

/// Who gets in: a reader, an agent, a re`v`iewer, an owner, another colony's owner (`x`), and nobody or a test runner (`-`). `~` is the colony. Then any body.
const API: &str = r#"
ravox- GET /about
ravox- GET ~/skill
ravox GET /me
ravox GET /colonies
ravox POST /signin-links
. POST /signing-keys
. POST /colonies {"name":"new"}
. GET /backup
. GET /cluster
. POST /accounts/invites {"uses":1,"days":1}
ravo GET ~
ravo GET ~/verify
ravo GET ~/agents
ravo GET ~/events
ravo GET ~/decide/policy
ravo GET ~/decides
ravo GET ~/metrics
ravo GET ~/code
ravo GET ~/rules
ravo GET ~/tests
ravo GET ~/tests/{id}
ravo GET ~/modules
ravo GET ~/lessons
ravo GET ~/upstream
ravo GET ~/intents
ravo GET ~/intents/{id}
ravo GET ~/intents/{id}/spend
ravo POST ~/read {"path":"a"}
ravo POST ~/list
ravo POST ~/search {"query":"a"}
ravo POST ~/sense
ravo POST ~/impact {"path":"a"}
ravo POST ~/why {"path":"a","line":1}
ao POST ~/intents {"intents":[]}
ao POST ~/join
ao POST ~/take
ao POST ~/checkout
ao POST ~/check
ao POST ~/propose
ao POST ~/declare
ao POST ~/escalate
ao POST ~/inbox
ao POST ~/release
o POST ~/think {"conversation":{"instructions":"","tools":[],"messages":[]}}
vo GET ~/review
vo GET ~/review/{id}
vo POST ~/review/{id} {"decision":"approve"}
vo POST ~/review/{id}/retest
vo GET ~/immune
vo POST ~/tests
vo POST ~/checks {"commit":"1111111111111111111111111111111111111111","name":"a","passed":true}
vo POST ~/lessons/{id}/approve
vo POST ~/lessons/{id}/reject
vo POST ~/intents/{id}/dismiss
o POST ~/pause
o POST ~/resume
o POST ~/repack
o POST ~/vaccinate
o POST ~/decide/policy
o GET ~/tokens
o POST ~/tokens {"name":"n","role":"owner"}
o DELETE ~/tokens/{id}
o GET ~/keys
o POST ~/keys {"name":"n","role":"owner","key":"KEY"}
o DELETE ~/keys/{id}
o POST ~/rules
o DELETE ~/rules/{id}
o POST ~/recipes/rename {"old":"a","new":"b","scope":[]}
o POST ~/recipes/module {"name":"m","scope":[]}
o POST ~/proposals/{id}/revert
o POST ~/modules {"name":"m","kind":"check","code":""}
o DELETE ~/modules/{id}
o POST ~/upstream
o DELETE ~/upstream
o POST ~/upstream/sync
o POST ~/intents/{id}/amend
o POST ~/intents/{id}/withdraw
o DELETE ~"#;

/// `p` is for anyone, if the colony is public.
const PAGES: &str = "
ravop GET ~
ravop GET ~/live
ravop GET ~/map
ravop GET ~/intents
ravop GET ~/intents/{id}
ravop GET ~/landings
ravop GET ~/landings/{id}
ravop GET ~/code
ravop GET ~/rules
ravop GET ~/connect
ravo GET ~/agents
ravo GET ~/tests
ravo GET ~/tests/{id}
ravo GET ~/lessons
ravo GET ~/policy
ao POST ~/intents title=T&why=&footprint=&acceptance=&priority=&after=
vo GET ~/review
vo GET ~/review/{id}
vo POST ~/review decision=approve&card=p9+0
vo POST ~/review/{id} decision=approve
vo POST ~/tests
vo POST ~/lessons/{id} approves=true
vo POST ~/intents/{id}/dismiss
o POST ~/pause paused=false
o POST ~/intents/{id} title=T&why=&footprint=&acceptance=&priority=&after=
o POST ~/intents/{id}/withdraw
o POST ~/landings/{id}/revert
o POST ~/rules from=a&except=&demand=&value=9&why=
o POST ~/rules/{id}/retract
o POST ~/policy
o GET ~/access
o POST ~/access name=n&role=owner
o POST ~/access/{id}/revoke kind=token
o POST ~/delete name=other
ravox- GET /
ravox- GET /connect
ravox- GET /signin
. POST / name=new&source=&preset=local
ravox- GET /account
ravox- GET /account/requests/{id}
ravox- POST /account/requests/{id} admits=true
. POST /account/invites uses=1&days=1
. POST /account/redeem words=a
. POST /account/requests words=a
. POST /account/models name=m&provider=openai&model=m&url=&key=k&input_usd=1&output_usd=1
. POST /account/models/{id}
. POST /account/webhook words=
ravox- GET /account/signin/{id}
ravox- GET /account/callback/{id}
ravox- POST /signout";

fn start() -> (Server, [(char, String); 7]) {
    let server =
        Server::started_after(&super::accounts::settings("http://127.0.0.1:1", ""), super::accounts::SECRET);
    ["demo", "other"].into_iter().for_each(|colony| server.import(colony, &[("a", "a\n")]));
    let [r, a, v, o, u] =
        ["reader", "agent", "reviewer", "owner", "runner"].map(|role| server.token(role, role));
    let x = server.ft("token create other --name x --role owner").ok();
    (server, [('x', x), ('-', String::new()), ('-', u), ('r', r), ('a', a), ('v', v), ('o', o)])
}

/// Who gets in, the method, the route, a path that it matches, and the body.
fn rows(table: &str) -> impl Iterator<Item = (&str, &str, String, String, &str)> {
    table.trim().lines().map(|row| {
        let mut cells = row.splitn(4, ' ');
        let [who, method, route, body] = std::array::from_fn(|_| cells.next().unwrap_or_default());
        let ids = [("intents/", "i9"), ("tests/", "t9"), ("rules/", "r9"), ("", "p9")];
        let id = ids.iter().find(|(kind, _)| route.contains(kind)).unwrap().1;
        (
            who,
            method,
            route.replace('~', "/colonies/{colony}"),
            route.replace('~', "/colonies/demo").replace("{id}", id),
            body,
        )
    })
}

#[test]
fn each_api_route_lets_in_just_those_whom_it_is_for() {
    let (server, callers) = start();
    let description = server.request(&["GET /api/openapi.json"], b"");
    let description: serde_json::Value =
        serde_json::from_str(description.split_once("\r\n\r\n").unwrap().1).unwrap();
    let described = description["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let (described, tried) = (
        BTreeSet::from_iter(described),
        rows(API).map(|(_, method, route, ..)| format!("{method} /api{route}")).collect(),
    );
    assert_eq!(Vec::from_iter(described.symmetric_difference(&tried)), [""; 0]);

    server.key("n");
    let (key, mut wrong) = (std::fs::read_to_string(server.path("n.key.pub")).unwrap(), Vec::new());
    for (who, method, _, path, body) in rows(API) {
        for (letter, token) in &callers {
            let start = [&*format!("{method} /api{path}"), &format!("Authorization: Bearer {token}")];
            let answer = server.request(&start, body.replace("KEY", key.trim()).as_bytes());
            wrong.extend(
                (who.contains(*letter) == matches!(status_of(&answer), 401 | 403))
                    .then(|| format!("{letter} {path} {answer}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_page_and_form_lets_in_just_those_whom_it_is_for() {
    let routed = include_str!("../../web/src/dashboard/mod.rs")
        .split(".route(")
        .skip(1)
        .map(|rest| rest.split('"').nth(1).unwrap());
    let tried =
        BTreeSet::from_iter(rows(PAGES).map(|(_, _, route, ..)| route.replace("/colonies/{colony}", "")));
    assert_eq!(
        Vec::from_iter(routed.filter(|route| !route.starts_with("/assets")
            && !tried.contains(&route.replace("/colonies/{colony}", "")))),
        [""; 0]
    );

    let ((server, callers), mut wrong) = (start(), Vec::new());
    for is_public in [false, true] {
        server.ft(&format!("policy demo --set access.public={is_public}")).ok();
        // A runner's token signs no browser in.
        for (letter, token) in callers.iter().filter(|(letter, token)| *letter != '-' || token.is_empty()) {
            let browser =
                if token.is_empty() { Browser::new(&server) } else { Browser::signed_in(&server, token) };
            for (who, method, _, path, body) in rows(PAGES) {
                let answer = if method == "GET" { browser.get(&path) } else { browser.post(&path, body) };
                let is_kept_out =
                    matches!(status_of(&answer), 401 | 403) || answer.contains("no colony of that name");
                let is_for_them = who.contains(*letter) || (is_public && who.contains('p'));
                wrong.extend(
                    (is_for_them == is_kept_out)
                        .then(|| format!("{letter} {method} {path} {}", status_of(&answer))),
                );
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
