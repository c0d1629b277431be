use crate::support::git::Repo;
use crate::support::server::{Server, TRANSPORTS, Transport};
use crate::support::{assert_says, lines};

/// A colony with merges, a revert, annotated tags and a second branch.
fn history() -> (Server, Repo) {
    let server = Server::start();
    let source = Repo::init(server.path("source"), &[("log", &lines(200))]);
    for step in 0..6 {
        source.git("switch --quiet --force-create side");
        source.commit(&[(&format!("side/{step}"), "x\n")], "Side");
        source.git("switch --quiet main");
        source.commit(&[("log", &lines(200 + step % 2)), ("src/a", &(step % 2).to_string())], "Main");
        source.git("merge --quiet --no-edit side");
        source.git(&format!("tag -am Release v{step}"));
    }
    source.git("repack -adq");
    server.ft("import demo source --preset local").ok();
    (server, source)
}

#[test]
fn clones_and_fetches_match_stock_git_on_both_protocols_and_transports() {
    let (server, source) = history();
    for (transport, version) in TRANSPORTS.into_iter().flat_map(|transport| [(transport, 0), (transport, 2)])
    {
        let clone = server.clone_as(
            "al",
            "agent",
            transport,
            &format!("-c protocol.version={version} -c fetch.unpackLimit=1"),
        );
        assert_eq!(clone.git("show-ref --tags -d"), source.git("show-ref --tags -d"));
        assert_eq!(clone.git("rev-parse origin/side"), source.git("rev-parse side"));
        let trace = crate::support::git::run(
            clone.command("git").args(["ls-remote", "origin"]).env("GIT_TRACE_PACKET", "1"),
            b"",
        );
        assert_eq!(trace.err.contains("< version 2"), version == 2);

        // More local commits than fit one round, so that negotiation takes several.
        let local: String = (0..70)
            .map(|_| "commit refs/heads/local\ncommitter A <a@example.test> 1900000000 +0000\ndata 0\n")
            .collect();
        clone
            .git_with(
                "fast-import --quiet",
                format!("reset refs/heads/local\nfrom refs/heads/main\n{local}").as_bytes(),
            )
            .ok();
        let bo = server.agent("bo");
        let landed = bo.land(&[("log", &(bo.text("log") + "more\n"))]);
        assert_says(&clone.try_git("fetch --progress").err, &["Sending 3 objects"]);
        assert_eq!(clone.git("rev-parse origin/main"), landed);
        clone.git("fsck --strict");
    }
}

#[test]
fn a_fetch_with_nothing_in_common_gets_everything() {
    let (server, source) = history();
    for version in [0, 2] {
        let stranger = Repo::init(server.path(&format!("stranger{version}")), &[("x", "y")]);
        stranger.git(&format!(
            "-c protocol.version={version} fetch --quiet {} main:theirs",
            server.url("demo", &server.admin)
        ));
        assert_eq!(stranger.git("rev-parse theirs v5"), source.git("rev-parse main v5"));
        stranger.git("fsck --strict");
    }
}

#[test]
fn unlanded_work_is_for_its_agent_and_reviewers_alone_even_by_id() {
    let server = Server::with_files(&[("a", "0\n")]);
    server.ft("policy demo --preset central").ok();
    let al = server.agent("al");
    al.propose(&[("private", "not landed\n")], "").verdict("waiting");
    assert_says(&al.git("ls-remote origin"), &["refs/workspaces/al/main"]);
    server.clone_as("re", "reviewer", Transport::Http, "").git("fetch origin refs/workspaces/al/main");

    for (name, role) in [("bo", "agent"), ("ro", "reader")] {
        let other = server.clone_as(name, role, Transport::Http, "");
        assert!(!other.git("ls-remote origin").contains("workspaces"));
        for hidden in al.git("rev-parse HEAD HEAD:private").lines() {
            for version in [0, 2] {
                let fetch = other.try_git(&format!("-c protocol.version={version} fetch origin {hidden}"));
                assert_says(&fetch.refused(), &["not in the history of a ref that you can see"]);
            }
        }
    }
}

#[test]
fn hidden_work_cannot_be_had_by_naming_it_in_a_push() {
    let server = Server::with_files(&[("a", "0\n")]);
    server.ft("policy demo --preset central").ok();
    let (al, bo) = (server.agent("al"), server.agent("bo"));
    al.propose(&[("private", "SECRET\n")], "").verdict("waiting");
    let said =
        bo.propose(&[("b", "x\n")], &format!("-o read=a@{}", al.git("rev-parse HEAD:private"))).refused();
    assert!(said.contains("stale_read") && !said.contains("SECRET"));

    let mut body = githost::wire::pkt::Packets::default();
    body.line(format_args!(
        "{} {} refs/heads/mine\0report-status",
        githost::ObjectId::NULL,
        al.git("rev-parse HEAD")
    ))
    .flush();
    body.0.extend(githost::pack::Encoder::new(0).unwrap().finish().unwrap());
    let token = format!("Authorization: Bearer {}", server.token("bo", "agent"));
    let start = [
        "POST /git/demo.git/git-receive-pack",
        &token,
        "Content-Type: application/x-git-receive-pack-request",
    ];
    assert_says(&server.request(&start, &body.0), &["ng refs/heads/mine"]);
}

#[test]
fn old_history_with_faults_is_imported_and_served_byte_for_byte_but_new_faults_are_refused() {
    let server = Server::start();
    let source = Repo::init(server.path("source"), &[("a", "x\n")]);
    let odd_commit = |repo: &Repo, name: &str| {
        let inner: githost::ObjectId = repo.git("rev-parse HEAD^{tree}").parse().unwrap();
        let padded = [format!("040000 {name}\0").as_bytes(), inner.as_bytes()].concat();
        let tree = repo.git_with("hash-object -t tree -w --literally --stdin", &padded).ok();
        let ident = "A <a@example.test> 1300000000 +051800";
        let commit = format!(
            "tree {tree}\nparent {}\nauthor {ident}\ncommitter {ident}\n\nOld\n",
            repo.git("rev-parse HEAD")
        );
        let commit = repo.git_with("hash-object -t commit -w --literally --stdin", commit.as_bytes()).ok();
        repo.git(&format!("reset --quiet --hard {commit}"));
        commit
    };
    let old = odd_commit(&source, "old");
    server.ft("import demo source --preset local").ok();

    let al = server.agent("al");
    assert_eq!(al.git("rev-parse HEAD"), old);
    let landed = al.land(&[("b", "y\n")]);
    assert_eq!(
        al.git("rev-parse HEAD^{tree}"),
        al.reset_to_trunk().git(&format!("rev-parse {landed}^{{tree}}"))
    );
    odd_commit(&al, "new");
    assert_says(&al.try_git("push").refused(), &["fails `git fsck --strict`"]);
}
