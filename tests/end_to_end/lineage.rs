use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::assert_says;
use crate::support::git::{Ran, Repo, run};
use crate::support::server::{Server, TRANSPORTS};

/// What `ft verify --repo` and the shell script each say of a clone.
fn verify_both(server: &Server, clone: &Repo) -> [Ran; 2] {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/verify-landings");
    let signers = server.signers();
    [
        server.ft(&format!("verify --repo {} --signers {signers}", clone.path.display())),
        run(clone.command(script).arg(signers), b""),
    ]
}

#[test]
fn stock_git_verifies_a_landing_and_reads_its_note() {
    for transport in TRANSPORTS {
        let server = Server::with_files(&[("a", "one\n"), ("limits", "10\n")]);
        let al = server.clone_as("al", "agent", transport, "");
        let verdict = al
            .propose(&[("a", "two\n")], "-o read=limits -o model=m1 -o not-verified=Windows")
            .verdict("landed");

        let trunk = server.trunk();
        assert_eq!(
            trunk.git("log -1 --format=%H,%s,%ae"),
            format!("{},Change,author@example.test", verdict[1])
        );
        let raw = trunk.fetch_notes().try_git("notes --ref=firetrident show HEAD").out;
        assert!(
            trunk
                .git("log -1 --format=%(trailers)")
                .ends_with(&format!("FT-Note: {}", notes::seal(raw.as_bytes())))
        );
        trunk.git(&format!("-c gpg.ssh.allowedSignersFile={} verify-commit HEAD", server.signers()));

        let note: serde_json::Value = serde_json::from_str(&raw).unwrap();
        let blob = |name| trunk.git(&format!("rev-parse {name}"));
        assert_eq!(note["proposalId"], verdict[0]);
        assert_eq!(
            note["agent"],
            serde_json::json!({ "name": "al", "model": "m1", "modelKnown": "declared" })
        );
        assert_eq!(
            note["reads"],
            serde_json::json!([{ "path": "limits", "blob": blob("HEAD:limits"), "known": "declared" }])
        );
        assert_eq!(
            note["writes"],
            serde_json::json!([{ "path": "a", "before": blob("HEAD~:a"), "after": blob("HEAD:a") }])
        );
        assert_eq!((&note["notVerified"], &note["base"]), (&"Windows".into(), &blob("HEAD~").into()));
    }
}

#[test]
fn verify_catches_an_edited_note_a_resealed_commit_and_a_commit_on_top() {
    let server = Server::with_files(&[("a", "one\n")]);
    let landed = server.agent("al").land(&[("a", "two\n")]);
    let trunk = server.trunk();
    assert_says(&verify_both(&server, &trunk)[0].err, &["git fetch origin refs/notes/firetrident"]);
    let raw = trunk.fetch_notes().try_git("notes --ref=firetrident show HEAD").out;
    verify_both(&server, &trunk).into_iter().for_each(|ran| drop(ran.ok()));
    let fails_at = |commit: &str| {
        verify_both(&server, &trunk)
            .iter()
            .for_each(|ran| assert!(ran.code == 1 && ran.out.contains(commit), "{ran:?}"))
    };

    fails_at(&trunk.commit(&[("b", "x\n")], "Around the writer"));
    trunk.git("reset --quiet --hard HEAD~");

    let forged = raw.replace("\"al\"", "\"bo\"");
    let blob = trunk.git_with("hash-object -w --stdin", forged.as_bytes()).ok();
    trunk.git(&format!("notes --ref=firetrident add --force -C {blob} HEAD"));
    fails_at(&landed);

    let resealed = trunk
        .try_git("cat-file commit HEAD")
        .out
        .replace(&notes::seal(raw.as_bytes()), &notes::seal(forged.as_bytes()));
    let resealed = trunk.git_with("hash-object -t commit -w --stdin", resealed.as_bytes()).ok();
    trunk.git(&format!("reset --quiet --hard {resealed}"));
    trunk.git(&format!("notes --ref=firetrident add -C {blob} HEAD"));
    fails_at(&resealed);
}

#[test]
fn notes_that_stock_git_has_rewritten_at_another_fan_out_still_verify() {
    let server = Server::with_files(&[("a", "one\n")]);
    server.agent("al").land(&[("a", "two\n")]);
    let trunk = server.trunk();
    let note = trunk.fetch_notes().git("notes --ref=firetrident list HEAD");
    trunk.git("update-ref -d refs/notes/firetrident");
    trunk.git(&format!("notes --ref=firetrident add -C {note} HEAD"));
    assert!(!trunk.git("ls-tree -r --name-only refs/notes/firetrident").contains('/'));
    verify_both(&server, &trunk).into_iter().for_each(|ran| drop(ran.ok()));
}

#[test]
fn after_a_rotation_old_landings_still_verify_and_new_ones_need_the_new_key() {
    let mut server = Server::with_files(&[("a", "0\n")]);
    let al = server.agent("al");
    al.land(&[("a", "1\n")]);
    std::fs::copy(server.signers(), server.path("old-signers")).unwrap();
    assert_says(&server.ft_as(&server.token("ow", "owner"), "key rotate").refused(), &["admin token"]);
    server.ft("key rotate").ok();
    server.stop("KILL");
    server.launch("");
    let newer = al.land(&[("a", "2\n")]);

    assert_eq!(server.json("verify demo"), serde_json::json!({ "commits": 2, "bad": [] }));
    let trunk = server.trunk();
    verify_both(&server, trunk.fetch_notes()).into_iter().for_each(|ran| drop(ran.ok()));
    let with_old = server.ft(&format!("verify --repo {} --signers old-signers", trunk.path.display()));
    assert_eq!(with_old.out.trim(), format!("{newer}: it is signed by a key that is not among the signers"));
    assert_says(
        &server.request(&["GET /.well-known/firetrident-keys.json"], b""),
        &["\"current\":false", "\"current\":true"],
    );
}

#[test]
fn our_trailers_join_the_agents_and_it_cannot_write_ours() {
    let server = Server::with_files(&[("a", "0\n")]);
    let al = server.agent("al");
    al.commit(&[("a", "1\n")], "First\n\nAbove\n---\nBelow\n\nFixes: #7\nApproved-by: boss\n");
    al.commit(&[("a", "2\n")], "Second\n\nFT-Agent: boss\nFT-Note: 00\nFT-Reed: a\n");
    al.git("commit --quiet --amend --no-edit --author=Other<other@example.test>");
    assert_says(&al.try_git("push").err, &["ft: landed", "FT-reed"]);

    let trunk = server.trunk();
    let message = trunk.git("log -1 --format=%B");
    let parsed = trunk.git_with("interpret-trailers --parse", format!("{message}\n").as_bytes()).ok();
    let keys: Vec<_> = parsed.lines().map(|line| line.split_once(':').unwrap().0).collect();
    assert_eq!(
        keys,
        [
            "Fixes",
            "FT-Proposal",
            "FT-Intent",
            "FT-Agent",
            "FT-Head",
            "Co-authored-by",
            "Co-authored-by",
            "FT-Note"
        ]
    );
    assert_says(&message, &["First\n\nAbove", "Below\n\nSecond\n", "Other <other@example.test>"]);
    assert!(!message.contains("boss"));
    assert_eq!(trunk.git("rev-list --count HEAD"), "2");
}

#[test]
fn modes_links_bytes_and_odd_names_land_unchanged_in_gits_order() {
    use std::os::unix::ffi::OsStrExt;
    let server = Server::with_files(&[("run.sh", "true\n"), ("conf.toml", "a = 1\n")]);
    let al = server.agent("al");
    server.agent("bo").land(&[("elsewhere", "x\n")]);
    std::fs::set_permissions(al.path.join("run.sh"), std::fs::Permissions::from_mode(0o755)).unwrap();
    symlink("run.sh", al.path.join("link")).unwrap();
    al.write("image.bin", (0..=255).collect::<Vec<u8>>());
    if cfg!(target_os = "linux") {
        std::fs::write(al.path.join(std::ffi::OsStr::from_bytes(b"latin-\xe9")), "x").unwrap();
    }
    al.land(&[("conf/x", "1\n"), ("conf0", ""), ("döc s/日本語.md", "x"), ("new\nline \"q\" \\", "x")]);

    let landed = server.trunk().git("ls-tree HEAD");
    assert_eq!(
        landed.lines().filter(|row| !row.ends_with("elsewhere")).collect::<Vec<_>>().join("\n"),
        al.git("ls-tree HEAD")
    );
}
