//! Accounts, with a scripted GitHub.

use serde_json::json;

use crate::support::browser::{Browser, after, status_of};
use crate::support::provider::{Canned, Provider};
use crate::support::server::Server;
use crate::support::{assert_says, eventually};

pub const SECRET: &str = "export SECRET=dummy-secret";

pub fn settings(github: &str, keys: &str) -> String {
    format!(
        "[accounts]\n{keys}\n[accounts.providers.github]\ngithub = '{github}'\nclient_id = 'id'\nsecret_env = 'SECRET'\n"
    )
}

struct Site {
    server: Server,
    outside: Provider,
}

impl Site {
    /// The operator has a model called `house`, and a webhook.
    fn new(keys: &str) -> Self {
        let outside = Provider::start();
        let operators = format!(
            "[models.house]\nprovider = 'openai'\nmodel = 'm'\nurl = '{0}/house'\ninput_usd = 1\noutput_usd = 1\n[[webhooks]]\nurl = '{0}/hook'\nsecret_env = 'SECRET'\n",
            outside.url
        );
        Self { server: Server::started_after(&(settings(&outside.url, keys) + &operators), SECRET), outside }
    }

    fn visitor(&self, id: u32, login: &str) -> Browser {
        self.outside.script(
            "login",
            [Canned::Raw("200 OK", json!({ "access_token": "dummy", "token_type": "bearer" }))],
        );
        self.outside.script("api", [Canned::Raw("200 OK", json!({ "id": id, "login": login }))]);
        let browser = Browser::new(&self.server);
        let away = browser.get("/account/signin/github");
        let back = format!("/account/callback/github?code=c&state={}", after(&away, "state=", &['&']));
        assert_eq!([&Browser::new(&self.server), &browser].map(|it| status_of(&it.get(&back))), [401, 303]);
        browser
    }

    fn member(&self, id: u32, login: &str) -> Browser {
        let browser = self.visitor(id, login);
        assert_eq!(
            status_of(&browser.post("/account/redeem", &format!("words={}", self.server.ft("invite").ok()))),
            303
        );
        browser
    }

    /// Gives `owner` the colony `demo`, as a copy of a public one.
    fn import(&self, owner: &Browser) {
        self.server.import("open", &[("a.txt", "a\n")]);
        self.server.ft("policy open --set access.public=true").ok();
        assert_eq!(
            status_of(&owner.post(
                "/",
                &format!("name=demo&preset=central&source=http://{}/git/open.git", self.server.http)
            )),
            303
        );
    }
}

#[test]
fn without_accounts_their_routes_are_not_found() {
    let server = Server::start();
    let browser = Browser::signed_in(&server, &server.admin);
    let answers = [
        browser.get("/account"),
        browser.get("/account/signin/github"),
        browser.post("/account/invites", ""),
        server.request(&["POST /api/accounts/invites"], b""),
    ];
    assert_eq!(answers.map(|answer| status_of(&answer)), [404; 4]);
}

#[test]
fn a_code_has_its_uses_requests_are_limited_and_a_login_that_changes_hands_inherits_nothing() {
    let site = Site::new("requests_per_hour = 1");
    let (code, [ola, heir, third]) =
        (site.server.ft("invite").ok(), [1, 2, 3].map(|id| site.visitor(id, "Ola")));
    assert_eq!(
        [&ola, &heir].map(|it| status_of(&it.post("/account/redeem", &format!("words={code}")))),
        [303, 400]
    );
    assert_eq!(
        [&ola, &heir].map(|it| status_of(&it.post("/", "name=demo&preset=local&source="))),
        [303, 403]
    );
    assert_eq!(
        [&heir, &third].map(|it| status_of(&it.post("/account/requests", "words=please"))),
        [303, 429]
    );

    eventually(|| !site.outside.requests("hook").is_empty());
    let link = format!(
        "/account/requests/{}",
        after(&site.outside.requests("hook")[0].body, "/account/requests/", &['"'])
    );
    assert_eq!(status_of(&Browser::new(&site.server).post(&link, "admits=true")), 303);
    assert_says(&heir.get("/"), &["ola_2@github", "Create colony"]);
    assert_eq!(
        [&ola, &heir, &site.visitor(1, "renamed")].map(|it| status_of(&it.get("/colonies/demo"))),
        [200, 404, 200]
    );
    assert_says(
        &site.server.ft("token create demo --name ola@github --role owner").refused(),
        &["belongs to an account"],
    );
}

#[test]
fn an_account_keeps_within_its_quotas_and_out_of_the_servers_network() {
    let site = Site::new("colonies = 1\ncredentials = 1");
    let (ola, inside) = (site.member(1, "ola"), site.outside.url.replace("http", "https"));
    let model = "name=m&provider=openai&model=m&key=k&input_usd=1&output_usd=1";
    for (path, fields) in [
        ("/", "name=demo&preset=local&source"),
        ("/account/webhook", "words"),
        ("/account/models", &format!("{model}&url")),
    ] {
        assert_says(&ola.post(path, &format!("{fields}={inside}")), &["private network"]);
    }
    assert_says(
        &ola.post(
            "/",
            &format!("name=demo&preset=local&source={}", inside.replace("127.0.0.1", "localhost")),
        ),
        &["private network"],
    );
    assert_eq!(
        ["demo", "second"]
            .map(|name| status_of(&ola.post("/", &format!("name={name}&preset=local&source=")))),
        [303, 409]
    );
    assert_says(&ola.post("/colonies/demo/access", "name=al&role=owner&days=31"), &["from 1 to 30 days"]);
    let token = after(&ola.post("/colonies/demo/access", "name=al&role=owner"), "<pre>", &['<']).to_owned();
    assert_says(&site.server.ft("token list demo").ok(), &["until"]);
    assert_says(
        &site.server.ft_as(&token, "token create demo --name bo --role agent").refused(),
        &["at most 1 tokens"],
    );

    assert_eq!(status_of(&ola.post("/colonies/demo/delete", "name=demo")), 303);
    site.server.ft_as(&token, "status demo").refused();
    assert!(!site.server.path("data/colonies/demo").exists());
    site.server.ft("new demo").ok();
    assert_eq!(
        [ola.get("/colonies/demo"), ola.post("/", "name=second&preset=local&source=")]
            .map(|it| status_of(&it)),
        [404, 303]
    );
}

#[test]
fn an_accounts_colony_calls_only_its_own_models_and_webhook_and_none_once_accounts_are_off() {
    let mut site = Site::new("private_urls = true");
    let (ola, url) = (site.member(1, "ola"), site.outside.url.clone());
    site.import(&ola);
    assert_says(
        &site.server.ft("policy demo --set review.second_opinion_models=house").refused(),
        &["its account has no model"],
    );
    ola.post(
        "/account/models",
        &format!(
            "name=house&provider=openai&model=m&url={url}/own&key=dummy-own-key&input_usd=1&output_usd=1"
        ),
    );
    ola.post("/account/webhook", &format!("words={url}/own-hook"));
    site.server
        .ft("policy demo --set review.second_opinion_models=house --set review.audit_rate=0 --protect b.txt")
        .ok();
    assert_says(
        &site.server.ft("policy demo --set agents.model=house --set agents.builtin=21").refused(),
        &["at most 20"],
    );

    let agent = site.server.agent("al");
    agent.land(&[("a.txt", "judged\n")]);
    assert_says(&site.outside.requests("own")[0].head, &["Bearer dummy-own-key"]);
    agent.reset_to_trunk().propose(&[("b.txt", "b\n")], "").verdict("waiting");
    eventually(|| !site.outside.requests("own-hook").is_empty());
    let search =
        crate::support::git::run(site.server.command("grep").args(["-rl", "dummy-own-key", "data"]), b"");
    assert_eq!(search.code, 1);

    site.server.stop("TERM");
    let settings = std::fs::read_to_string(site.server.path("ft.toml")).unwrap();
    std::fs::write(site.server.path("ft.toml"), &settings[settings.find("[models").unwrap()..]).unwrap();
    site.server.launch(SECRET);
    agent.reset_to_trunk().propose(&[("a.txt", "unjudged\n")], "").verdict("waiting");
    assert_eq!(["house", "hook", "own"].map(|path| site.outside.requests(path).len()), [0, 0, 1]);
    assert_eq!(status_of(&ola.get("/colonies/demo")), 401);
}

#[test]
fn a_colony_past_its_bytes_takes_no_more_and_a_closed_account_opens_nothing() {
    let site = Site::new("private_urls = true\ncolony_bytes = 40_000");
    let ola = site.member(1, "ola");
    site.import(&ola);
    let (mut random, agent) = (fastrand::Rng::with_seed(1), site.server.agent("al"));
    let push = |name| {
        agent.propose(&[(name, &String::from_iter((0..30_000).map(|_| random.alphanumeric())))], "").code
    };
    assert_eq!(["fits", "overflows"].map(push).map(|code| code == 0), [true, false]);
    site.server.ft("policy demo --set access.public=true").ok();

    let admin = Browser::signed_in(&site.server, &site.server.admin);
    admin.post(
        &format!("/account/requests/{}", after(&admin.get("/account"), "/account/requests/", &['"'])),
        "admits=false",
    );
    assert_eq!([&ola, &admin].map(|it| status_of(&it.get("/colonies/demo"))), [404, 200]);
    agent.try_git("fetch").refused();
}
