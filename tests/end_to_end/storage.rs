use std::fs;

use crate::support::assert_says;
use crate::support::server::Server;

#[test]
fn landings_survive_kills_and_checkpoints_and_a_stopped_repository_is_an_ordinary_one() {
    let mut server = Server::configured("[storage]\ncheckpoint_bytes = 6000\n");
    server.import("demo", &[("a", "")]);
    let (al, mut acknowledged) = (server.agent("al"), Vec::new());
    for round in 0..3 {
        acknowledged.extend((0..7).map(|step| al.land(&[(&format!("d/{round}-{step}"), "x\n")])));
        server.stop("KILL");
        server.launch("");
    }
    assert!(server.stop("TERM"));

    let stored = server.stored();
    stored.git("fsck --strict");
    assert_eq!(stored.git("rev-list --reverse HEAD").lines().skip(1).collect::<Vec<_>>(), acknowledged);
    assert_says(&stored.git("notes --ref=firetrident show main"), &["\"version\":1"]);
    assert!(fs::read_dir(stored.path.join("objects/pack")).unwrap().count() <= 4);
    stored.try_git("gc --quiet --prune=now");
    server.launch("");
    assert_eq!(server.json("verify demo")["commits"], 21);
}

#[test]
fn what_waits_survives_a_kill_and_deleted_indexes_are_rebuilt() {
    let mut server = Server::with_files(&[("limit", "10\n")]);
    server.ft("policy demo --protect deploy").ok();
    let al = server.agent("al");
    let landed = al.land(&[("limit", "99\n")]);
    server.stop("TERM");
    server.launch("");
    server.agent("bo").land(&[("limit", "10\n")]);
    let waiting = al.propose(&[("deploy/a", "x\n")], "").verdict("waiting").remove(0);
    server.stop("KILL");
    fs::remove_dir_all(server.path("data/index")).unwrap();
    server.launch("");

    assert_eq!(al.try_git("push origin HEAD~:refs/for/main/old").verdict("landed")[1], landed);
    assert_says(&server.ft(&format!("review demo --approve {waiting}")).ok(), &["landed"]);
    assert_eq!(server.trunk().text("limit"), "10\n");
}

#[test]
fn a_write_that_the_disk_refuses_is_reported_and_the_colony_carries_on() {
    let mut server = Server::with_files(&[("a", "")]);
    server.stop("TERM");
    // No file may grow past 4,096 blocks, of 512 or 1,024 bytes.
    server.launch("trap '' XFSZ; ulimit -f 4096");
    let (al, mut random) = (server.agent("al"), fastrand::Rng::with_seed(1));
    let mut landed = Vec::new();
    let refusal = (0..8).find_map(|step| {
        al.write(
            &format!("noise{step}"),
            std::iter::repeat_with(|| random.u8(..)).take(900_000).collect::<Vec<_>>(),
        );
        let pushed = al.propose(&[], "");
        landed.extend((pushed.code == 0).then(|| pushed.verdict("landed").remove(1)));
        (pushed.code != 0).then_some(pushed.err)
    });
    assert_says(&refusal.unwrap(), &["ft: refused: the server cannot write its storage: File too large"]);
    assert_eq!(server.trunk().git("rev-parse HEAD"), *landed.last().unwrap());
    al.reset_to_trunk().land(&[("small", "x\n")]);
    server.ft("verify demo").ok();
}

#[test]
fn a_damaged_colony_says_so_and_the_others_go_on() {
    let mut server = Server::with_files(&[("a", "")]);
    server.import("broken", &[("a", "")]);
    server.stop("TERM");
    fs::write(server.path("data/colonies/broken/snapshot"), "junk").unwrap();
    server.launch("");
    assert_says(&server.ft("status broken").refused(), &["damaged"]);
    server.agent("al").land(&[("a", "1\n")]);
}

#[test]
fn idle_colonies_are_unloaded_to_make_room_and_come_back_whole() {
    let server = Server::configured("[storage]\nloaded_colonies = 1\n");
    ["demo", "other"].into_iter().for_each(|colony| server.import(colony, &[("a", "")]));
    let al = server.agent("al");
    for turn in 0..4 {
        let landed = al.land(&[("a", &format!("{turn}\n"))]);
        // Unloading takes a checkpoint, after which stock git sees the landing.
        let stored = server.stored();
        let mut number = 0;
        crate::support::eventually(|| {
            number += 1;
            server.ft(&format!("new c{turn}-{number}")).ok();
            stored.try_git("rev-parse main").out.contains(&landed)
        });
    }
    assert_eq!(server.json("verify demo")["commits"], 4);
}
