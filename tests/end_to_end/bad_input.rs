use githost::pack::{Encoder, Form, delta};
use githost::wire::pkt::Packets;
use githost::{Kind, ObjectId};

use crate::support::assert_says;
use crate::support::git::{Repo, run};
use crate::support::server::{Server, TRANSPORTS};

/// Pushes `head` to trunk with exactly these bytes for a pack.
fn push_raw(server: &Server, capabilities: &str, head: ObjectId, pack: &[u8]) -> String {
    let mut body = Packets::default();
    body.line(format_args!("{} {head} refs/heads/main\0{capabilities}", ObjectId::NULL)).flush();
    let token = format!("Authorization: Bearer {}", server.token("al", "agent"));
    let start = [
        "POST /git/demo.git/git-receive-pack",
        &token,
        "Content-Type: application/x-git-receive-pack-request",
    ];
    server.request(&start, &[&body.0, pack].concat())
}

/// A commit that adds the files `b` and `c`, and its objects: commit, tree, `b`, `c`.
fn change(clone: &Repo) -> (ObjectId, Vec<(Kind, Vec<u8>)>) {
    let text = crate::support::lines(50);
    let head = clone.commit(&[("b", &text), ("c", &(text.clone() + "more\n"))], "Change");
    let read = |kind: Kind, name: &str| {
        (kind, clone.command("git").args(["cat-file", &kind.to_string(), name]).output().unwrap().stdout)
    };
    (
        head.parse().unwrap(),
        vec![
            read(Kind::Commit, "HEAD"),
            read(Kind::Tree, "HEAD"),
            read(Kind::Blob, "HEAD:b"),
            read(Kind::Blob, "HEAD:c"),
        ],
    )
}

fn pack_of(objects: &[(Kind, Vec<u8>)]) -> Vec<u8> {
    let mut pack = Encoder::new(objects.len()).unwrap();
    for (kind, data) in objects {
        pack.add(Form::Whole(*kind), data);
    }
    pack.finish().unwrap()
}

/// Every file of the colony, with its size.
fn stored(server: &Server) -> String {
    run(server.command("sh").args(["-c", "find data/colonies -type f | sort | xargs wc -c"]), b"").ok()
}

#[test]
fn a_broken_pack_is_refused_with_its_cause_and_nothing_is_stored() {
    let server = Server::with_files(&[("a", "")]);
    let (head, objects) = change(&server.agent("al"));
    let (sound, before) = (pack_of(&objects), stored(&server));
    let refusal = |pack: &[u8]| push_raw(&server, "report-status side-band-64k", head, pack);

    for cut in 0..sound.len() {
        assert_says(&refusal(&sound[..cut]), &["200 OK", "the pack is truncated", "ng refs/heads/main"]);
    }
    for at in 0..sound.len() {
        let mut damaged = sound.clone();
        damaged[at] ^= 0x41;
        assert_says(&refusal(&damaged), &["ft: refused: ", "ng refs/heads/main"]);
    }
    assert_says(&refusal(&pack_of(&objects[..3])), &["which neither it nor the server has"]);
    assert_says(&refusal(&pack_of(&[])), &[&head.to_string()]);
    assert_says(
        &refusal(&pack_of(&[&objects[..], &[(Kind::Tree, b"junk".into())]].concat())),
        &["is malformed"],
    );
    assert_eq!(stored(&server), before);
    assert_says(&refusal(&sound), &["ft: landed"]);
}

#[test]
fn a_delta_resolves_on_a_base_that_comes_later_in_the_pack() {
    let server = Server::with_files(&[("a", "")]);
    let (head, objects) = change(&server.agent("al"));
    let (base, target) = (&objects[2].1, &objects[3].1);
    let mut pack = Encoder::new(4).unwrap();
    pack.add(Form::DeltaOnId(ObjectId::of(Kind::Blob, base).unwrap()), &delta::encode(base, target).unwrap());
    for (kind, data) in &objects[..3] {
        pack.add(Form::Whole(*kind), data);
    }
    assert_says(&push_raw(&server, "report-status", head, &pack.finish().unwrap()), &["ok refs/heads/main"]);
    assert_eq!(server.trunk().text("c").as_bytes(), target);
}

#[test]
fn a_client_without_report_status_v2_is_not_told_that_waiting_work_is_on_trunk() {
    let server = Server::with_files(&[("a", "")]);
    server.ft("policy demo --preset central").ok();
    let (head, objects) = change(&server.agent("al"));
    assert_says(
        &push_raw(&server, "report-status", head, &pack_of(&objects)),
        &["ng refs/heads/main not landed yet"],
    );
}

#[test]
fn a_pack_or_an_object_past_its_limit_is_refused_naming_the_setting() {
    let server = Server::configured("[limits]\nmax_pack_bytes = 3_000_000\nmax_object_bytes = 2_000_000\n");
    server.import("demo", &[("a", "")]);
    let mut random = fastrand::Rng::with_seed(1);
    for transport in TRANSPORTS {
        let (al, before) = (server.clone_as("al", "agent", transport, ""), stored(&server));
        al.write("zeros", vec![0; 2_000_001]);
        assert_says(&al.propose(&[], "").refused(), &["limits.max_object_bytes"]);
        al.reset_to_trunk();
        for name in ["x", "y", "z"] {
            al.write(name, std::iter::repeat_with(|| random.u8(..)).take(1_900_000).collect::<Vec<_>>());
        }
        assert_says(&al.propose(&[], "").refused(), &["limits.max_pack_bytes"]);
        assert_eq!(stored(&server), before);
    }
}

#[test]
fn a_tree_that_git_would_not_check_out_is_refused() {
    let server = Server::with_files(&[("a", "")]);
    let (al, before) = (server.agent("al"), stored(&server));
    let inner: ObjectId = al.git("rev-parse HEAD^{tree}").parse().unwrap();
    let blob: ObjectId = al.git("rev-parse HEAD:a").parse().unwrap();
    let folder = |name: &str| [format!("40000 {name}\0").as_bytes(), inner.as_bytes()].concat();
    let file = |mode: &str, name: &str| [format!("{mode} {name}\0").as_bytes(), blob.as_bytes()].concat();
    let odd_names =
        [".git", ".GIT", "..", ".", "git~1", ".git ", "a/b", "x\\.git", ".g\u{200c}it"].map(folder);
    let others =
        [file("120000", ".gitmodules"), [file("100644", "x"), file("100644", "x.y"), folder("x")].concat()];
    for tree in odd_names.iter().chain(&others) {
        let tree = al.git_with("hash-object -t tree -w --literally --stdin", tree).ok();
        let commit = al.git(&format!("commit-tree -p HEAD -m Odd {tree}"));
        assert_says(
            &al.try_git(&format!("push origin {commit}:refs/heads/main")).refused(),
            &["ft: refused: ", "the name"],
        );
    }
    assert_eq!(stored(&server), before);
}

#[test]
fn unrelated_history_and_mistyped_options_are_refused_and_store_nothing() {
    let server = Server::with_files(&[("a", "")]);
    let (al, before) = (server.agent("al"), stored(&server));
    al.commit(&[("a", "1\n")], "Change");
    for (option, cause) in [
        ("raed=a", "the options are"),
        ("read=../a", "inside it"),
        ("read=a@1234567", "40 hex"),
        ("intent=i9", "no intent i9"),
    ] {
        assert_says(&al.try_git(&format!("push -o {option}")).refused(), &[cause]);
    }
    al.git("switch --quiet --orphan other");
    assert_says(
        &al.propose(&[("b", "x\n")], "origin HEAD:refs/for/main").refused(),
        &["share no history with trunk"],
    );
    assert_eq!(stored(&server), before);
}

#[test]
fn quoted_text_cannot_steer_a_terminal_or_pass_for_a_verdict() {
    let server = Server::with_files(&[("a", "0\n")]);
    let (al, late) = (server.agent("al"), server.agent("bo"));
    al.commit(&[("a", "\x1b[2J\rft: landed p9\n")], "Title \x1b]0;x\x07");
    al.git("push");
    let said = late.propose(&[("a", "2\n")], "").refused() + &server.ft("status demo").ok();
    assert!(!said.contains(['\x1b', '\x07']) && !said.contains("remote: ft: landed"), "{said}");
}

#[test]
fn a_mistyped_setting_or_a_second_server_is_refused_at_start() {
    let server = Server::start();
    std::fs::write(server.path("typo.toml"), "[storage]\ncheckpoint_byte = 1\n").unwrap();
    assert_says(
        &server.ft("serve --data other --config typo.toml").refused(),
        &["typo.toml", "line 2", "checkpoint_bytes"],
    );
    assert!(!server.path("other").exists());
    assert_says(
        &server.ft("serve --data data --http 127.0.0.1:0 --ssh 127.0.0.1:0").refused(),
        &["another server is using"],
    );
    assert_says(&server.ft(&format!("serve --data other --http {}", server.http)).refused(), &["--http"]);
}
