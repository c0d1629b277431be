//! Sessions, forms, and what agents write on their way to a page.

use crate::support::assert_says;
use crate::support::browser::{Browser, after, status_of};
use crate::support::server::Server;

const COLONY: &str = "/colonies/demo";

#[test]
fn a_link_signs_in_once_and_a_session_ends_with_its_token_or_by_signing_out() {
    let mut server = Server::with_files(&[("a", "")]);
    let link = server
        .ft_as(&server.token("vi", "reviewer"), "open demo")
        .ok()
        .replace(&format!("http://{}", server.http), "");
    let (first, second) = (Browser::new(&server), Browser::signed_in(&server, &server.admin));
    assert_says(&first.get(&link), &["location: /colonies/demo", "HttpOnly", "SameSite=Lax"]);
    let stolen = Browser::new(&server);
    stolen.cookies.replace(second.cookies.borrow().clone());
    second.post("/signout", "");
    server.stop("KILL");
    server.launch("");
    assert_says(&Browser::new(&server).get(&link), &["has been used"]);
    assert_eq!([&first, &stolen].map(|browser| status_of(&browser.get(COLONY))), [200, 401]);
    server.ft("token revoke demo --name vi").ok();
    assert_eq!(status_of(&first.get(COLONY)), 401);
}

#[test]
fn a_form_counts_only_from_this_site_and_this_session() {
    let server = Server::configured("public_url = 'https://ft.example.test'");
    server.import("demo", &[("a", "")]);
    let [browser, other] = [0, 1].map(|_| Browser::signed_in(&server, &server.admin));
    assert!(browser.cookies.borrow().keys().all(|name| name.starts_with("__Host-")));
    for (key, site, status) in [
        (String::new(), "same-origin", 403),
        (other.form_key(), "same-origin", 403),
        (browser.form_key(), "same-site", 403),
        (browser.form_key(), "same-origin", 303),
    ] {
        let answer = browser.send(
            &["POST /colonies/demo/pause", &format!("Sec-Fetch-Site: {site}")],
            &format!("paused=true&form_key={key}"),
        );
        assert_eq!(
            (status_of(&answer), server.json("status demo")["paused"] == true),
            (status, status == 303)
        );
    }
    assert_eq!(status_of(&server.request(&["POST /api/colonies/demo/resume"], b"")), 401);
}

#[test]
fn what_agents_write_stays_text_on_every_page() {
    let (server, spite) = (Server::with_files(&[("a", "")]), "<x-spite>\"'\u{202e}");
    let (agent, name) = (server.agent("al"), "<x-spite>.js");
    server.ft(&format!("intent add demo {spite} --why {spite} --footprint {name}")).ok();
    let push = |text: &str| {
        agent.commit(&[(name, &format!("// {spite} {text}\n"))], spite);
        agent.git("push -o model=<x-spite> -o not-verified=<x-spite> origin HEAD:main");
    };
    push("first");
    server.ft("policy demo --preset central --protect *.js").ok();
    push("second");
    let browser = Browser::signed_in(&server, &server.admin);
    for page in [
        "",
        "/map",
        "/review",
        "/review/p2",
        "/intents",
        "/intents/i1",
        "/landings",
        "/landings/p1",
        "/code",
        "/code?path=%3Cx-spite%3E.js&line=1",
        "/code?path=%3Cx-spite%3E",
    ] {
        let answer = browser.get(&format!("{COLONY}{page}"));
        assert_says(&answer, &["&lt;x-spite&gt;", "content-security-policy: default-src 'none'"]);
        assert!(
            !answer.contains("<x-spite")
                && !answer.split("name=\"was\"").next().unwrap().contains('\u{202e}'),
            "{page}"
        );
    }
}

#[test]
fn a_card_that_has_changed_is_not_decided_and_a_huge_or_binary_diff_is_cut() {
    let server = Server::with_files(&[("a", "")]);
    server.ft("policy demo --preset central").ok();
    server
        .agent("al")
        .propose(&[("a.bin", "\0"), ("b.txt", &"line\n".repeat(50_000)), ("c.txt", "c\n")], "")
        .ok();
    let (browser, card) = (Browser::signed_in(&server, &server.admin), format!("{COLONY}/review/p1"));
    let page = browser.get(&card);
    assert_says(&page, &["Binary files", "2 files cut short or left out", "ft review demo --show p1"]);
    assert!(page.len() < 1 << 20);
    let approve = |page: &str| {
        browser.post(
            &card,
            &format!("decision=approve&version={}", after(page, "name=\"version\" value=\"", &['"'])),
        )
    };

    // With the path protected, the first approval only changes the card's reason.
    server.ft("policy demo --protect c.txt").ok();
    approve(&page);
    assert_says(&approve(&page), &["p1 has changed since you read it"]);
    assert_eq!(server.json("status demo")["landed"], 0);
    approve(&browser.get(&card));
    assert_eq!(server.json("status demo")["landed"], 1);
}

#[test]
fn the_gutter_names_the_landing_that_wrote_each_line_and_no_unlanded_commit_has_a_page() {
    let server = Server::with_files(&[("a", "old\n")]);
    let agent = server.agent("al");
    ["old\none\n", "two\nold\none\n"]
        .into_iter()
        .for_each(|text| drop(agent.reset_to_trunk().land(&[("a", text)])));
    let browser = Browser::signed_in(&server, &server.token("ria", "reader"));
    let page = browser.get(&format!("{COLONY}/code?path=a"));
    assert_eq!(
        Vec::from_iter(page.split("<tr ").skip(1).map(|row| after(row, "<b>", &['<']))),
        ["p2", "", "p1"]
    );

    let draft = agent.commit(&[("a", "secret\n")], "Draft");
    agent.git("push -o draft origin HEAD:main");
    for page in [format!("landings/{draft}"), format!("landings?from={draft}")] {
        assert_eq!(status_of(&browser.get(&format!("{COLONY}/{page}"))), 404);
    }
}

#[test]
fn the_map_replays_a_run_from_before_a_restart() {
    let mut server = Server::with_files(&[("a", ""), ("b", "")]);
    server.agent("al").land(&[("a", "new\n")]);
    server.stop("TERM");
    server.launch("");
    let browser = Browser::signed_in(&server, &server.admin);
    let trails =
        |moment: &str| browser.get(&format!("{COLONY}/map?at={moment}")).matches("id=\"trail").count();
    assert_eq!(
        [trails("1"), trails(after(&browser.get(&format!("{COLONY}/map")), "max=\"", &['"']))],
        [0, 1]
    );
}
