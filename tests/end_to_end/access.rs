use std::os::unix::fs::PermissionsExt;

use crate::support::assert_says;
use crate::support::git::run;
use crate::support::server::{Server, Transport};

#[test]
fn an_agent_writes_only_its_own_workspace() {
    let server = Server::with_files(&[("a", "")]);
    let al = server.agent("al");
    al.commit(&[("a", "1\n")], "Change");
    for name in [
        "heads/certified",
        "heads/main/x",
        "notes/firetrident",
        "workspaces/bo/x",
        "workspaces/alx/x",
        "tags/v1",
        "replace/x",
    ] {
        assert_says(&al.try_git(&format!("push origin +HEAD:refs/{name}")).refused(), &["ft: refused"]);
        assert_eq!(server.target_of(&format!("refs/{name}")), None);
    }
}

#[test]
fn strangers_and_revoked_tokens_are_kept_out_and_told_why() {
    let server = Server::with_files(&[("a", "")]);
    server.import("other", &[("a", "")]);
    let al = server.agent("al");
    let list =
        |colony, token: &str| al.try_git(&format!("ls-remote {}", server.url(colony, token))).refused();
    assert_says(&list("demo", "wrong"), &["has been revoked"]);
    assert_says(&list("other", &server.token("al", "agent")), &["does not open"]);
    assert_says(&list("missing", &server.admin), &["there is no colony called missing"]);
    assert_says(
        &server.request(&["GET /git/demo.git/info/refs?service=git-upload-pack"], b""),
        &["401", "Basic realm"],
    );

    server.ft("token revoke demo --name al").ok();
    assert_says(&al.propose(&[("a", "1\n")], "").refused(), &["revoked"]);
}

#[test]
fn each_role_can_do_its_part_and_no_more() {
    let server = Server::with_files(&[("a", "")]);
    let may: [(&str, &[&str]); 9] = [
        ("status demo", &["reader", "agent", "reviewer", "owner"]),
        ("verify demo", &["reader", "agent", "reviewer", "owner"]),
        ("policy demo", &["reader", "agent", "reviewer", "owner"]),
        ("review demo", &["reviewer", "owner"]),
        ("policy demo --set merge.text=true", &["owner"]),
        ("resume demo", &["owner"]),
        ("token create demo --name new --role owner", &["owner"]),
        ("token list demo", &["owner"]),
        ("new other", &[]),
    ];
    for role in ["reader", "agent", "reviewer", "owner"] {
        for (command, roles) in may {
            let ran = server.ft_as(&server.token(role, role), command);
            assert_eq!(ran.code, i32::from(!roles.contains(&role)), "{role}: {command}: {ran:?}");
        }
        let pushed = server.clone_as(role, role, Transport::Http, "").propose(&[(role, "x")], "");
        assert_eq!(pushed.code == 0, ["agent", "owner"].contains(&role), "{pushed:?}");
    }
}

#[test]
fn only_a_key_registered_for_the_colony_gets_in_and_it_gets_no_shell() {
    let server = Server::with_files(&[("a", "")]);
    server.import("other", &[("a", "")]);
    let mut al = server.clone_as("al", "agent", Transport::Ssh, "");
    assert_says(&al.try_git(&format!("ls-remote {}", server.ssh_url("other"))).refused(), &["does not open"]);
    let shell = format!("{} {} id", al.ssh_command, server.ssh_url("x").trim_end_matches("/x.git"));
    assert_says(&run(server.command("sh").args(["-c", &shell]), b"").refused(), &["not a shell"]);

    server.ft("key remove demo --name al").ok();
    assert_says(&al.try_git("fetch").refused(), &["Permission denied"]);
    al.ssh_command = server.key("stranger");
    assert_says(&al.try_git("fetch").refused(), &["Permission denied"]);
    assert_says(&server.ft("key add demo --name al --role agent stranger.key").refused(), &["private key"]);
}

#[test]
fn secrets_are_private_files_and_a_token_is_stored_only_as_its_digest() {
    let server = Server::with_files(&[("a", "")]);
    let token = server.token("al", "agent");
    for name in ["admin.token", "signing.key", "ssh_host.key"] {
        assert_eq!(server.path("data").join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(run(server.command("grep").args(["-r", "-l", &token, "data"]), b"").code, 1);
    assert_says(&server.ft("token create demo --name al --role owner").refused(), &["already has a token"]);
    assert_says(&server.ft("token create demo --name admin --role agent").refused(), &["admin"]);
}
