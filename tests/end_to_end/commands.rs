use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::assert_says;
use crate::support::git::{Repo, program, run};
use crate::support::server::{FT, Server};

#[test]
fn the_demo_runs_anywhere_and_its_last_commands_work() {
    let folder = tempfile::tempdir().unwrap();
    let story = run(program(FT, folder.path()).arg("demo"), b"").ok();
    assert_says(&story, &["ft: landed p2", "ft: returned p4 stale_read", "ft: landed p5", "ft: waiting p6"]);
    let commands = story.rsplit_once("yourself:\n\n").unwrap().1.replace("sha256sum", "cat");
    assert_says(
        &run(program("sh", folder.path()).args(["-ec", &commands]), b"").err,
        &["Good \"git\" signature"],
    );
}

#[test]
fn import_keeps_ids_and_the_default_branch_and_says_what_will_land() {
    let server = Server::start();
    let source = Repo::init(server.path("source"), &[("a", "")]);
    for command in ["branch -m trunk", "branch side", "branch certified", "tag -am Release v1"] {
        source.git(command);
    }
    let imported = server.ft(&format!("import demo file://{}", source.path.display()));
    assert_says(&imported.err, &["certified is left out"]);
    assert_says(
        &imported.ok(),
        &["1 commit on trunk, 1 other branch and 1 tag", "A change waits for a person"],
    );
    assert_eq!(server.trunk().git("rev-parse trunk origin/side v1"), source.git("rev-parse trunk side v1"));
    assert_says(&server.ft("import demo source").refused(), &["already a colony called demo"]);
}

#[test]
fn a_source_that_cannot_be_imported_is_named_and_creates_nothing() {
    let server = Server::start();
    let source = Repo::init(server.path("source"), &[("d/a", "")]);
    source.commit(&[], "Second");
    source.git(&format!("clone --quiet --depth=1 file://{} ../shallow", source.path.display()));
    source.git("init --quiet --object-format=sha256 ../sha256");
    source.git("init --quiet ../empty");
    let causes = [
        ("shallow", "unshallow"),
        ("sha256", "SHA-256"),
        ("empty", "no commits"),
        ("source/d", "top folder"),
        ("nowhere", "could not clone"),
    ];
    for (source, cause) in causes {
        assert_says(&server.ft(&format!("import demo {source}")).refused(), &[cause]);
    }
    assert_says(&server.ft("status demo").refused(), &["no colony called demo"]);
}

#[test]
fn a_reviewer_reads_the_diff_and_the_agent_hears_the_decision() {
    let server = Server::with_files(&[("a", "one\ntwo"), ("gone", "x\n")]);
    server.ft("policy demo --preset central").ok();
    let (al, reviewer) = (server.agent("al"), server.token("re", "reviewer"));
    al.git("rm --quiet gone");
    let id = al
        .propose(&[("a", "one\n2\n"), ("d/new", "y\n")], "-o not-verified=Nothing")
        .verdict("waiting")
        .remove(0);
    assert_eq!(server.json("review demo")[0]["proposalId"], id);

    let shown = server.ft_as(&reviewer, &format!("review demo --show {id}")).out;
    assert_says(&shown, &["Nothing", "refs/workspaces/al/main"]);
    let trunk = server.trunk();
    trunk.git_with("apply --index", shown.as_bytes()).ok();
    assert_eq!(trunk.git("write-tree"), al.git("rev-parse HEAD^{tree}"));

    assert_eq!(server.ft_as(&reviewer, &format!("review demo --reject {id}")).code, 2);
    server.ft_as(&reviewer, &format!("review demo --reject {id} --why Unwanted")).ok();
    assert_eq!(al.try_git("push").verdict("rejected"), [&id, "review:", "re:", "Unwanted"]);
    assert_eq!(server.json("review demo"), serde_json::json!([]));
}

#[test]
fn a_paused_colony_keeps_pushes_and_a_watcher_sees_them_land_on_resuming() {
    let mut server = Server::with_files(&[("a", "")]);
    let al = server.agent("al");
    server.ft("pause demo").ok();
    let pushed = al.propose(&[("a", "1\n")], "");
    pushed.verdict("pending");
    assert_says(&pushed.err, &["paused"]);
    server.stop("KILL");
    server.launch("");
    assert_says(&server.ft("status demo").ok(), &["1 pending", "Paused"]);

    let mut watch = server
        .ft_command(&server.token("ro", "reader"), "watch demo")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut seen = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_says(&seen.next().unwrap(), &["watching"]);
    server.ft("resume demo").ok();
    assert_says(&seen.next().unwrap(), &["resumed by admin"]);
    assert_says(&seen.next().unwrap(), &["landed p1", "by al: Change"]);

    al.reset_to_trunk().propose(&[("A", "x\n")], "").verdict("returned");
    al.reset_to_trunk().land(&[("b", "x\n")]);
    assert_says(&seen.next().unwrap(), &["landed p3"]);
    server.stop("TERM");
    assert_eq!(watch.wait().unwrap().code(), Some(1));
}

#[test]
fn commands_find_the_server_by_environment_then_login_then_data_folder() {
    let server = Server::with_files(&[("a", "")]);
    let ft = |arguments: &str, variables: &[(&str, &str)], input: &str| {
        run(
            server.command(FT).args(arguments.split_whitespace()).envs(variables.iter().copied()),
            input.as_bytes(),
        )
    };
    assert_says(&ft("status demo", &[], "").refused(), &["ft serve", "ft login"]);
    ft("pause demo", &[("FT_DATA", "data")], "").ok();

    let login = format!("login http://{}/", server.http);
    assert_says(&ft(&login, &[], "wrong\n").refused(), &["has been revoked"]);
    assert_says(&ft(&login, &[], &(server.token("ro", "reader") + "\r\n")).ok(), &["as ro, reader of demo"]);
    assert_says(&ft("resume demo", &[("FT_DATA", "data")], "").refused(), &["ro has the role reader"]);
    ft("resume demo", &[("FT_TOKEN", &server.admin)], "").ok();

    let other = Server::start();
    assert_says(
        &ft("status demo", &[("FT_URL", &format!("http://{}", other.http))], "").refused(),
        &["there is no token for"],
    );
}

#[test]
fn a_policy_change_with_any_mistake_changes_nothing() {
    let server = Server::with_files(&[("a", "")]);
    let before = server.json("policy demo");
    assert_says(
        &server.ft("policy demo --preset production --set review.enable=false").refused(),
        &["review.enabled"],
    );
    assert_says(&server.ft("policy demo --protect ok --protect [").refused(), &["["]);
    assert_eq!(server.ft("policy demo --preset lax").code, 2);
    assert_eq!(server.json("policy demo"), before);
}

#[test]
fn the_simulator_repeats_itself_and_finds_that_the_field_redoes_less_where_work_contends() {
    let server = Server::start();
    let source = Repo::init(server.path("source"), &[("0", ""), ("1", ""), ("2", "")]);
    (0..9).for_each(|turn| drop(source.commit(&[(&(turn % 3).to_string(), &format!("{turn}\n"))], "Edit")));
    let [rows, again] = [0, 1].map(|_| server.json("sim source --agents 10 --seeds 2 --minutes 20"));
    assert_eq!(rows, again);
    let [field, optimistic] = [0, 1].map(|row| rows[row]["redoneShare"].as_f64().unwrap());
    assert!(field == 0.0 && optimistic > 0.5 && rows[0]["landingsAMinute"].as_f64() > Some(0.5), "{rows:#}");
    assert_says(&server.ft("sim data").refused(), &["a clone that has commits"]);
}
