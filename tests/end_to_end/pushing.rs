use std::thread;

use crate::support::git::{Repo, run};
use crate::support::server::{FT, Server, TRANSPORTS, Transport};
use crate::support::{assert_says, lines};

#[test]
fn concurrent_pushes_from_one_base_all_land_without_a_rebase() {
    let server = Server::with_files(&[("a", "")]);
    let agents: Vec<_> = (0..8).map(|number| server.agent(&format!("a{number}"))).collect();
    thread::scope(|scope| {
        for (number, agent) in agents.iter().enumerate() {
            scope.spawn(move || agent.land(&[(&format!("d{}/f{number}", number % 3), "x\n")]));
        }
    });
    let trunk = server.trunk();
    assert_eq!((trunk.git("ls-files").lines().count(), trunk.git("rev-list --count HEAD")), (9, "9".into()));
}

#[test]
fn no_increment_of_a_shared_counter_is_lost() {
    let server = Server::with_files(&[("counter", "0")]);
    let agents: Vec<_> = (0..4).map(|number| server.agent(&format!("a{number}"))).collect();
    let increment = |agent: &Repo| {
        let count: u32 = agent.reset_to_trunk().text("counter").parse().unwrap();
        agent.commit(&[("counter", &(count + 1).to_string())], &agent.path.display().to_string());
        agent.try_git("push").err.contains("ft: landed")
    };
    thread::scope(|scope| {
        for agent in &agents {
            scope.spawn(|| assert_eq!((0..200).filter(|_| increment(agent)).take(3).count(), 3));
        }
    });
    assert_eq!(server.trunk().text("counter"), "12");
}

#[test]
fn every_way_of_naming_trunk_proposes_and_leaves_no_workspace_ref() {
    let server = Server::with_files(&[("a", "")]);
    let al = server.agent("al");
    for (number, target) in
        ["main", "refs/for/main", "refs/for/main/topic/x", "refs/workspaces/al/y"].iter().enumerate()
    {
        let commit = al
            .propose(&[("a", &number.to_string())], &format!("origin HEAD:{target}"))
            .verdict("landed")
            .remove(1);
        assert_eq!(server.target_of("refs/heads/main"), Some(commit));
    }
    assert_eq!(server.target_of("refs/workspaces/*"), None);
    assert_says(&al.try_git("push origin HEAD:refs/for/other").refused(), &["push to refs/for/main"]);
    al.reset_to_trunk().try_git("push").verdict("closed");
}

#[test]
fn a_pull_drops_what_landed_and_keeps_what_waits() {
    let server = Server::with_files(&[("limit", "10\n")]);
    server.ft("policy demo --protect deploy/**").ok();
    let (al, bo) = (server.agent("al"), server.agent("bo"));
    al.commit(&[("limit", "50\n")], "Raise");
    al.land(&[("limit", "99\n")]);
    bo.reset_to_trunk().land(&[("limit", "10\n")]);
    al.propose(&[("deploy/a", "1\n")], "").verdict("waiting");
    al.git("pull --quiet --rebase");
    assert_eq!([al.text("limit"), al.text("deploy/a")], ["10\n", "1\n"]);
}

#[test]
fn merging_trunk_into_a_landed_branch_brings_back_nothing_that_was_undone() {
    let text = lines(30);
    let server = Server::with_files(&[("f", &text)]);
    let al = server.agent("al");
    al.land(&[("f", &text.replace("line 2\n", "undone\n").replace("line 20\n", "contested\n"))]);
    let theirs = text.replace("line 20\n", "theirs\n");
    server.agent("bo").land(&[("f", &theirs)]);
    al.git("fetch --quiet");
    al.git("merge --quiet --no-edit -X theirs origin/main");
    assert_says(&al.text("f"), &["undone"]);

    al.land(&[("next", "x\n")]);
    assert_eq!(server.trunk().text("f"), theirs);
}

#[test]
fn an_undone_edit_that_a_rebase_or_an_amend_brings_back_is_returned() {
    for update in ["rebase --quiet --no-fork-point origin/main", "commit --quiet --amend -m Reworded"] {
        let server = Server::with_files(&[("limit", "10\n")]);
        let al = server.agent("al");
        al.commit(&[("limit", "50\n")], "Raise");
        al.land(&[("limit", "99\n")]);
        server.agent("bo").land(&[("limit", "10\n")]);
        al.git("fetch --quiet");
        al.git(update);
        let pushed = al.propose(&[("next", "x\n")], "");
        pushed.verdict("returned");
        assert_says(
            &pushed.err,
            &["already_landed: your edit of limit landed as p1, and p2 by bo has since undone it"],
        );

        al.reset_to_trunk().write("limit", "99\n");
        al.git("commit --quiet --all -m Again --date=2030-01-01T00:00:00");
        al.try_git("push").verdict("landed");
    }
}

#[test]
fn merging_trunk_twice_proposes_only_what_is_new() {
    let server = Server::with_files(&[("a", "")]);
    let (al, bo) = (server.agent("al"), server.agent("bo"));
    al.land(&[("n", "x\n")]);
    al.git("pull --quiet --no-rebase --no-edit");
    bo.reset_to_trunk().git("rm --quiet n");
    bo.land(&[]);
    al.git("pull --quiet --no-rebase --no-edit");
    bo.reset_to_trunk().land(&[("n", "x\n")]);
    al.land(&[("next", "x\n")]);
    assert_eq!(server.trunk().git("diff --name-only HEAD~"), "next");
}

#[test]
fn an_undone_edit_stays_undone_through_a_rename_and_through_an_amend_of_the_same_file() {
    let text = lines(30);
    let updates = [
        ("merge --quiet --no-edit origin/main", "landed"),
        ("rebase --quiet --no-fork-point origin/main", "returned"),
        ("commit --quiet --all --amend --no-edit", "returned"),
    ];
    for (update, status) in updates {
        let server = Server::with_files(&[("f", &text)]);
        let (al, bo) = (server.agent("al"), server.agent("bo"));
        // With a second file in the landing, git cannot tell by itself that the commit is upstream.
        al.commit(&[("other", "x\n")], "Other");
        al.land(&[("f", &text.replace("line 5\n", "undone\n"))]);
        bo.reset_to_trunk().land(&[("f", &text)]);
        if update.contains("amend") {
            al.write("f", al.text("f").replace("line 20\n", "more\n"));
        } else {
            bo.git("mv f g");
            bo.land(&[]);
        }
        al.git("fetch --quiet");
        al.git(update);
        al.propose(&[("next", "x\n")], "").verdict(status);
        assert_eq!(server.trunk().try_git("grep undone").code, 1);
    }
}

#[test]
fn an_amend_that_takes_a_file_out_of_a_landed_commit_is_told_that_it_is_too_late() {
    let server = Server::with_files(&[("a", "")]);
    let al = server.agent("al");
    al.land(&[("n", "x\n"), ("oops", "y\n")]);
    al.git("rm --quiet oops");
    al.git("commit --quiet --amend --no-edit");
    assert_eq!(al.try_git("push").verdict("returned")[1], "already_landed:");
}

#[test]
fn sync_stops_rather_than_lose_work() {
    let server = Server::with_files(&[("a", "0\n")]);
    let (al, bo, dirty) = (server.agent("al"), server.agent("bo"), server.agent("cy"));
    al.commit(&[("mine", "x\n")], "Mine");
    bo.land(&[("a", "1\n")]);
    al.git("pull --quiet --no-rebase --no-commit");
    al.commit(&[("fixup", "x\n")], "Merge");
    assert_says(&run(al.command(FT).arg("sync"), b"").refused(), &["changes of its own"]);
    dirty.write("a", "2\n");
    assert_says(&run(dirty.command(FT).arg("sync"), b"").refused(), &["uncommitted work conflicts"]);
}

#[test]
fn the_same_line_appended_again_in_the_same_second_is_new_work() {
    let server = Server::with_files(&[("log", "")]);
    let agents = [server.agent("al"), server.agent("bo")];
    for agent in agents.iter().cycle().take(4) {
        agent.write("log", agent.reset_to_trunk().text("log") + "tick\n");
        agent.git("commit --quiet --all -m Tick --date=2030-01-01T00:00:00");
        agent.try_git("push").verdict("landed");
    }
}

#[test]
fn sync_rebases_exactly_the_commits_that_have_not_landed() {
    let server = Server::with_files(&[("limit", "10\n"), ("notes", "")]);
    let (al, bo) = (server.clone_as("al", "agent", Transport::Ssh, ""), server.agent("bo"));
    al.git("switch --quiet --create work");
    al.commit(&[("limit", "50\n")], "Raise");
    al.propose(&[("limit", "99\n")], "origin HEAD:refs/for/main").verdict("landed");
    bo.reset_to_trunk().land(&[("limit", "10\n")]);
    al.git("pull --quiet --no-rebase --no-edit origin main");
    al.commit(&[("mine", "x\n")], "Mine");
    let tip = bo.land(&[("theirs", "x\n")]);
    al.write("notes", "not committed\n");

    assert_says(&run(al.command(FT).arg("sync"), b"").ok(), &["with 1 commit of your own; dropped 2"]);
    assert_eq!(
        [al.git("rev-parse HEAD~"), al.git("log -1 --format=%s"), al.git("branch --show-current")],
        [&tip, "Mine", "work"]
    );
    assert_eq!([al.text("limit"), al.text("notes")], ["10\n", "not committed\n"]);
}

#[test]
fn deleting_a_workspace_ref_withdraws_its_proposal() {
    let server = Server::with_files(&[("a", "0\n")]);
    server.ft("policy demo --preset central").ok();
    let al = server.agent("al");
    let id = al.propose(&[("a", "1\n")], "origin HEAD:refs/for/main/t").verdict("waiting").remove(0);
    assert_eq!(server.target_of("refs/workspaces/al/t"), Some(al.git("rev-parse HEAD")));
    assert_eq!(al.try_git("push origin HEAD:refs/for/main/t").verdict("waiting")[0], id);

    assert_says(&al.try_git("push origin :refs/workspaces/al/t").err, &[&format!("withdrew {id}")]);
    assert_eq!(server.target_of("refs/workspaces/al/t"), None);
    assert_says(&server.ft(&format!("review demo --approve {id}")).refused(), &["withdrawn"]);
    assert_says(&al.try_git("push origin :refs/heads/main").refused(), &["trunk cannot be deleted"]);
}

#[test]
fn a_draft_is_kept_and_lands_nothing_and_a_trailer_declares_a_read() {
    let server = Server::with_files(&[("limits", "10\n")]);
    let bo = server.agent("bo");
    let tip = server.agent("al").land(&[("limits", "20\n")]);
    assert_says(
        &bo.propose(&[("a", "x\n")], "origin HEAD:refs/heads/idea").err,
        &["saved a draft", "refs/for/main"],
    );
    assert_eq!(
        (server.target_of("refs/heads/idea"), server.target_of("refs/workspaces/bo/idea")),
        (None, Some(bo.git("rev-parse HEAD")))
    );
    assert_says(&bo.try_git("push origin HEAD:refs/heads/idea/two").refused(), &["cannot exist beside"]);
    bo.try_git("push -o draft").ok();

    bo.commit(&[("use", "10\n")], "Use it\n\nFT-Read: limits\n");
    assert_eq!(bo.try_git("push").verdict("returned")[1], "stale_read:");
    assert_eq!(server.target_of("refs/heads/main"), Some(tip));
}

#[test]
fn an_owner_seeds_an_empty_colony_once_and_moves_other_refs_atomically() {
    let server = Server::start();
    server.ft("new demo --preset local").ok();
    let al = server.agent("al");
    assert_eq!(al.git("symbolic-ref HEAD"), "refs/heads/main");
    assert_says(&al.propose(&[("a", "x\n")], "").refused(), &["ask an owner"]);

    let owner = server.clone_as("ow", "owner", Transport::Http, "");
    owner.propose(&[("a", "0\n")], "").ok();
    assert_eq!(server.target_of("refs/heads/main"), Some(owner.git("rev-parse HEAD")));
    assert_ne!(owner.land(&[("a", "1\n")]), owner.git("rev-parse HEAD"));

    owner.try_git("push --atomic origin HEAD:refs/heads/side HEAD:refs/heads/certified").refused();
    assert_eq!(server.target_of("refs/heads/side"), None);
    owner.git("push --atomic origin HEAD:refs/heads/side HEAD:refs/tags/v1");
    owner.git("push origin --delete side");
    assert_eq!(
        (server.target_of("refs/heads/side"), server.target_of("v1")),
        (None, Some(owner.git("rev-parse HEAD")))
    );
}

#[test]
fn a_client_that_is_behind_uploads_only_its_change() {
    let server = Server::with_files(&[("a", "1"), ("b", "2"), ("c", "3")]);
    let (al, late) = (server.agent("al"), server.agent("bo"));
    (0..5).for_each(|step| drop(al.land(&[("a", &step.to_string())])));
    assert_says(&late.propose(&[("mine", "x\n")], "--progress").err, &["Total 3 "]);
}

#[test]
fn large_and_then_thin_pushes_land() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(6 << 20).collect();
    for transport in TRANSPORTS {
        let server = Server::with_files(&[("a", "")]);
        let al = server.clone_as("al", "agent", transport, "");
        al.write("noise", &noise);
        al.land(&[]);
        al.reset_to_trunk().write("noise", [&noise[..], b"more"].concat());
        al.land(&[]);
        let clone = server.clone_as("bo", "agent", transport, "");
        assert_eq!(clone.git("rev-parse HEAD:noise"), al.git("rev-parse HEAD:noise"));
        clone.git("fsck --strict");
    }
}
