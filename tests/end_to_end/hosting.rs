//! Running it for months: garbage, backups, public colonies and limits.

use std::io::Read as _;
use std::net::TcpStream;

use githost::pack::{Encoder, Form, delta};
use githost::{Kind, ObjectId};
use serde_json::json;

use crate::support::assert_says;
use crate::support::git::Repo;
use crate::support::server::{Server, Transport};

fn noise(seed: u64, len: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.alphanumeric()).collect()
}

#[test]
fn a_repack_drops_garbage_and_keeps_drafts_and_waiting_work() {
    let mut server = Server::with_files(&[("a", "0\n")]);
    server.ft("policy demo --protect deploy").ok();
    let [al, bo, cy] = ["al", "bo", "cy"].map(|name| server.agent(name));
    al.propose(&[("junk", &noise(1, 300_000))], "origin HEAD:refs/heads/junk").ok();
    let junk = al.git("rev-parse HEAD:junk");
    al.git("push origin :refs/heads/junk");
    bo.land(&[("b", "1\n")]);
    cy.land(&[("c", "1\n")]);
    bo.git("pull --quiet --no-rebase --no-edit");
    let waiting = bo.propose(&[("deploy/a", "x\n")], "").verdict("waiting").remove(0);
    cy.propose(&[("draft", "x\n")], "-o draft").ok();

    let packed = server.json("colony repack demo");
    assert!(packed["packs"] == 1 && packed["bytes"].as_u64().unwrap() < 20_000, "{packed}");
    server.stop("KILL");
    server.launch("");
    server.ft(&format!("review demo --approve {waiting}")).ok();
    cy.git("fetch origin refs/workspaces/cy/main");
    cy.land(&[("d", "1\n")]);
    assert_eq!(server.trunk().text("deploy/a"), "x\n");
    server.ft("verify demo").ok();
    assert!(server.stop("TERM"));
    let stored = server.stored();
    stored.git("fsck --strict");
    stored.try_git(&format!("cat-file -e {junk}")).refused();
}

#[test]
fn packs_stay_few_and_whole_while_repacks_run_beside_stacked_pushes() {
    let mut server = Server::configured("[storage]\ncheckpoint_bytes = 1\nrepack_bytes = 0\n");
    server.import("demo", &[("a", "0\n")]);
    let agents = ["al", "bo"].map(|name| (name, server.agent(name)));
    std::thread::scope(|scope| {
        let spawn = |(name, agent): &(&str, Repo)| {
            (0..25).for_each(|step| drop(agent.propose(&[(name, &noise(step, 2000))], "-o no-wait").ok()));
        };
        let threads = agents.each_ref().map(|agent| scope.spawn(move || spawn(agent)));
        while !threads.iter().all(|thread| thread.is_finished()) {
            server.ft("colony repack demo").ok();
        }
    });
    assert_eq!(server.trunk().text("bo"), noise(24, 2000));
    assert!(server.stop("TERM"));
    let stored = server.stored();
    stored.git("fsck --strict");
    assert!(stored.path.join("objects/pack").read_dir().unwrap().count() <= 6);
}

#[test]
fn a_backup_of_a_running_server_restores_landings_tokens_and_waiting_work() {
    let mut server = Server::with_files(&[("a", "0\n")]);
    server.ft("policy demo --protect deploy").ok();
    let al = server.agent("al");
    let landed = al.land(&[("a", "1\n")]);
    let waiting = al.propose(&[("deploy/a", "x\n")], "").verdict("waiting").remove(0);
    server.ft_as(&server.token("ow", "owner"), "backup other.tar").refused();
    server.ft("backup all.tar").ok();
    server.agent("bo").land(&[("later", "x\n")]);
    server.stop("KILL");

    assert_says(&server.ft("restore all.tar --data data").refused(), &["is not empty"]);
    std::fs::remove_dir_all(server.path("data")).unwrap();
    let whole = std::fs::read(server.path("all.tar")).unwrap();
    std::fs::write(server.path("cut.tar"), &whole[..whole.len() - 1536]).unwrap();
    assert_says(&server.ft("restore cut.tar --data data").refused(), &["cut short"]);
    server.ft("restore all.tar --data data").ok();
    server.launch("");
    assert_eq!(server.target_of("refs/heads/main"), Some(landed));
    server.ft(&format!("review demo --approve {waiting}")).ok();
    al.land(&[("b", "1\n")]);

    server.ft("export demo out.git").ok();
    assert_says(&server.ft("verify --repo out.git --signers out.git/allowed_signers").ok(), &["3 landings"]);
    Repo::at(server.path("out.git")).git("verify-commit HEAD");
}

#[test]
fn a_deleted_colony_takes_its_tokens_along_and_frees_its_name() {
    let server = Server::with_files(&[("a", "0\n")]);
    let al = server.agent("al");
    al.land(&[("a", "1\n")]);
    let metrics = server.request(&["GET /metrics", &format!("Authorization: Bearer {}", server.admin)], b"");
    assert_says(&metrics, &["ft_colony_landed_total{colony=\"demo\"} 1"]);
    assert_says(&server.request(&["GET /metrics"], b""), &[" 401 "]);
    assert_says(&server.request(&["GET /health"], b""), &[" 200 "]);

    assert_says(&server.ft("colony delete demo").refused(), &["--yes"]);
    server.ft_as(&server.token("al", "agent"), "colony delete demo --yes").refused();
    server.ft("colony delete demo --yes").ok();
    assert_eq!(server.json("colony list"), json!([]));
    server.import("demo", &[("b", "0\n")]);
    assert_says(&al.try_git("fetch").refused(), &["revoked"]);
    assert_eq!(server.agent("bo").propose(&[("b", "1\n")], "").verdict("landed")[0], "p1");
}

#[test]
fn anyone_reads_a_public_colony_and_nobody_its_unlanded_work() {
    let server = Server::with_files(&[("a", "0\n")]);
    let (url, home) = (format!("http://{}/git/demo.git", server.http), Repo::at(server.path("demo-source")));
    let call = |tool: &str| {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": { "colony": "demo", "path": "a" } } });
        server.request(
            &["POST /public/mcp", "Host: localhost", "Content-Type: application/json"],
            call.to_string().as_bytes(),
        )
    };
    home.try_git(&format!("ls-remote {url}")).refused();
    assert_says(&call("read"), &["no public colony"]);

    server.ft("policy demo --preset central --set access.public=true").ok();
    let al = server.agent("al");
    al.propose(&[("a", "not landed\n")], "").verdict("waiting");
    assert!(!home.git(&format!("ls-remote {url}")).contains("workspaces"));
    home.try_git(&format!("fetch {url} {}", al.git("rev-parse HEAD:a"))).refused();
    home.try_git(&format!("push {url} main:other")).refused();
    assert_says(&call("read"), &[r#""content":"0\n""#]);
    assert_says(&call("take"), &["needs a token"]);
}

#[test]
fn a_hidden_file_cannot_be_had_by_linking_to_it_or_by_a_delta_on_it() {
    let server = Server::with_files(&[("a", "0\n")]);
    server.ft("policy demo --preset central").ok();
    let (al, bo, secret) = (server.agent("al"), server.agent("bo"), noise(2, 200));
    al.propose(&[("private", &secret)], "").verdict("waiting");
    let hidden: ObjectId = al.git("rev-parse HEAD:private").parse().unwrap();
    let tree = [b"100644 mine\0", &hidden.as_bytes()[..]].concat();
    let (tree_id, ident) = (ObjectId::of(Kind::Tree, &tree).unwrap(), "A <a@example.test> 1 +0000");
    let commit = format!(
        "tree {tree_id}\nparent {}\nauthor {ident}\ncommitter {ident}\n\nMine\n",
        bo.git("rev-parse HEAD")
    );
    let head = ObjectId::of(Kind::Commit, commit.as_bytes()).unwrap();

    for copy in [None, delta::encode(secret.as_bytes(), secret.as_bytes())] {
        let mut pack = Encoder::new(2 + copy.iter().len()).unwrap();
        pack.add(Form::Whole(Kind::Commit), commit.as_bytes());
        pack.add(Form::Whole(Kind::Tree), &tree);
        copy.map(|copy| pack.add(Form::DeltaOnId(hidden), &copy));
        let mut body = githost::wire::pkt::Packets::default();
        body.line(format_args!("{} {head} refs/heads/mine\0report-status", ObjectId::NULL)).flush();
        body.0.extend(pack.finish().unwrap());
        let token = format!("Authorization: Bearer {}", server.token("bo", "agent"));
        let start = [
            "POST /git/demo.git/git-receive-pack",
            &token,
            "Content-Type: application/x-git-receive-pack-request",
        ];
        assert_says(
            &server.request(&start, &body.0),
            &["ng refs/heads/mine", "neither it nor the server has"],
        );
    }
}

#[test]
fn too_many_refs_are_refused_naming_the_setting() {
    let server = Server::configured("[limits]\nmax_refs_per_push = 2\n");
    server.import("demo", &[("a", "0\n")]);
    let owner = server.clone_as("ow", "owner", Transport::Http, "");
    assert_says(&owner.try_git("push origin main:a main:b main:c").refused(), &["limits.max_refs_per_push"]);
}

/// No other client comes first, since the server may take any time to notice that one has left.
#[test]
fn too_many_connections_are_refused_naming_the_setting_and_idle_ones_are_closed() {
    let server = Server::configured("[limits]\nmax_connections = 4\nidle_seconds = 4\n");
    let silent: Vec<_> = (0..4).map(|_| TcpStream::connect(&server.http).unwrap()).collect();
    assert_says(&server.request(&["GET /health"], b""), &[" 503 ", "limits.max_connections"]);
    silent.into_iter().for_each(|mut socket| assert_eq!(socket.read(&mut [0]).unwrap(), 0));
    assert_says(&server.request(&["GET /health"], b""), &[" 200 "]);
}
