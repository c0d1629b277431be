"""Under each fault no acknowledged landing is lost, none lands twice, trunk is one, and every error is retryable."""

import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crowd import Crowd
from nodes import Node
from stores import eventually, free_port


def test_the_writer_is_killed_again_and_again(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        for turn in range(4):
            writer = site.in_role("writes")
            writer.stop()
            crowd.see_landings()
            assert site.in_role("writes") is not writer
            if turn % 2:
                shutil.rmtree(writer.data)
            writer.start()
    assert any("does not answer" in error for error in crowd.errors)


def test_every_node_is_killed_and_loses_its_disk(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        crowd.see_landings(100)
        for node in site.nodes:
            node.stop()
            shutil.rmtree(node.data)
        for node in site.nodes:
            node.start()
        crowd.see_landings()


def test_nodes_are_restarted_in_turn(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        for node in site.nodes:
            assert node.stop(signal.SIGTERM) == 0
            assert node.url not in [seen["url"] for seen in site.running()[0].json("cluster")["nodes"]]
            crowd.see_landings()
            node.start()


def test_a_frozen_writer_wakes_after_a_takeover(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        for _ in range(3):
            writer = site.in_role("writes")
            crowd.avoided = [writer]
            writer.send(signal.SIGSTOP)
            crowd.see_landings()
            assert site.in_role("writes", asked=site.others(writer)[0]) is not writer
            crowd.avoided = []
            writer.send(signal.SIGCONT)
            crowd.see_landings()


def test_a_woken_writer_answers_nothing_from_what_it_knew(site):
    token = site.colony(site.nodes[0])
    revoked = site.nodes[0].ft("token", "create", "demo", "--name", "bo", "--role", "agent")
    writer = site.in_role("writes")
    other = site.others(writer)[0]
    writer.send(signal.SIGSTOP)
    commit = eventually(lambda: other.propose(token, "new.txt").get("commit"))
    other.ft("token", "revoke", "demo", "--name", "bo")
    with ThreadPoolExecutor() as pool:
        # These wait in its socket, and are the first that it sees.
        tip, refusal = pool.submit(writer.tip), pool.submit(writer.tool, revoked, "sense")
        read = pool.submit(writer.tool, token, "read", path="new.txt")
        threading.Event().wait(0.5)
        writer.send(signal.SIGCONT)
    assert (tip.result(), refusal.result()["error"]["kind"]) == (commit, "auth")
    assert read.result()["files"][0]["content"] == "new\n"


def test_postgres_crashes_and_comes_back(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        for _ in range(2):
            site.postgres.crash()
            try:
                for node in site.nodes:
                    assert node.request("/health")[0] == 503
                    refusal = site.attempt("git", "ls-remote", node.git_url()).stderr
                    assert "database is not available; try again" in refusal
            finally:
                site.postgres.start()
            crowd.see_landings()
    assert not any(str(site.database.port) in error for error in crowd.errors)


def test_the_object_store_goes_away(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        clone = site.nodes[0].clone(token=crowd.token)
        site.commit(clone, {"large.bin": os.urandom(2 << 20)})
        site.objects.go_down()
        for node in site.nodes:
            push = site.attempt("git", "push", node.git_url(crowd.token), "HEAD:refs/for/main", cwd=clone)
            assert push.returncode == 1 or push.returncode == 128
            assert any(cause in push.stderr for cause in ("object store is not available", "try again")), push.stderr
        # Small changes need only the database.
        crowd.see_landings()
        site.objects.is_down = False
        crowd.see_landings(100)

        def push_again():
            return site.attempt("git", "push", "origin", "HEAD:refs/for/main", cwd=clone).stderr.partition(
                "ft: landed "
            )[2]

        crowd.landed["large.bin"] = eventually(push_again).split()[1]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGTERM])
def test_a_standby_takes_over_while_the_object_store_hangs(site, fault):
    token = site.colony(site.nodes[0], files={"large.bin": os.urandom(2 << 20)})
    writer, standby = site.in_role("writes"), site.in_role("standby")
    eventually(lambda: list(standby.data.glob("cache/demo/repo.git/objects/pack/*.idx")))
    standby.tip()
    site.seaweed.process.send_signal(signal.SIGSTOP)
    try:
        writer.send(fault)
        # A writer that waited for the store would take longer.
        commit = eventually(lambda: standby.propose(token, "new.txt").get("commit"), 25)
        assert site.run("git", "rev-parse", "HEAD", cwd=standby.clone()) == commit
    finally:
        site.seaweed.process.send_signal(signal.SIGCONT)
        writer.stop()


def test_the_answer_to_a_commit_is_lost(site):
    token = site.colony(site.nodes[0])
    for number, node in enumerate(site.nodes):
        before, path = node.tip(), f"lost-{number}.txt"
        site.database.lose_answer_to = path.encode()
        assert node.propose(token, path)["error"]["retryable"] and site.database.faults == number + 1
        again = eventually(lambda: (verdict := node.propose(token, path)).get("commit") and verdict)  # noqa: B023
        assert again["replayed"]
        assert site.run("git", "rev-list", f"{before}..HEAD", cwd=node.clone()) == again["commit"]


def test_the_answer_to_a_pushs_commit_is_lost(site):
    clone = site.nodes[0].clone(token=site.colony(site.nodes[0]))
    site.commit(clone, {"lost.txt": b"new\n"})
    site.database.lose_answer_to = b"lost.txt"
    first = site.attempt("git", "push", cwd=clone)
    assert first.returncode == 1 and "safe to repeat" in first.stderr and site.database.faults == 1
    eventually(lambda: "ft: landed" in site.attempt("git", "push", cwd=clone).stderr)
    assert site.run("git", "rev-list", "--count", "HEAD", cwd=site.nodes[1].clone()) == "2"


def test_a_commit_that_arrives_late_is_fenced_off(site):
    token, node = site.colony(site.nodes[0]), site.in_role("writes")
    tip, epoch = node.tip(), site.sql("SELECT epoch FROM colonies")
    site.database.delay = b"late.txt"
    assert node.propose(token, "late.txt")["error"]["retryable"]
    # The colony is opened again, and has written nothing: the late frame's number is still the next one.
    eventually(lambda: site.sql("SELECT epoch FROM colonies") != epoch)
    site.database.release.set()
    eventually(lambda: site.database.faults)
    assert [other.tip() for other in site.nodes] == [tip] * 3
    assert eventually(lambda: node.propose(token, "next.txt").get("commit"))
    assert site.run("git", "ls-files", cwd=node.clone()).split() == ["README.md", "next.txt"]


@pytest.mark.parametrize("step", [b"snapshot", b".idx", b".jsonl.gz"])
def test_the_answer_to_a_step_of_a_checkpoint_is_lost(site, step):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        site.database.lose_answer_to = step
        eventually(lambda: site.database.faults)
        crowd.see_landings(100)


def test_garbage_goes_but_not_from_under_a_clone(site):
    site.colony(site.nodes[0], files={f"{number}.bin": os.urandom(8 << 20) for number in range(5)})
    writer = site.in_role("writes")
    reader, tip = site.others(writer)[0], writer.tip()

    def stored():
        return set(site.seaweed.objects(f"{site.name}/colonies/demo"))

    old = stored()
    # A client that reads the start of a 40 MB pack, and then stalls.
    request = f"0032want {tip}\n00000009done\n"
    words = [
        "curl",
        "--silent",
        "--fail",
        "--noproxy",
        "*",
        "--data-binary",
        request,
        f"{reader.git_url()}/git-upload-pack",
    ]
    words += ["--header", "Content-Type: application/x-git-upload-pack-request"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as client:
        assert client.stdout and client.stdout.read(8) == b"0008NAK\n"
        writer.ft("colony", "repack", "demo")
        eventually(lambda: not old & stored())
        reader.clone()
        (site.home / "slow.pack").write_bytes(client.stdout.read())
    site.run("git", "index-pack", "--strict", "slow.pack")

    named = site.sql("SELECT object FROM files WHERE object IS NOT NULL").split()
    eventually(lambda: stored() == {f"{site.name}/{name}" for name in named})
    reader.ft("colony", "delete", "demo", "--yes")
    eventually(lambda: not stored() and not any(site.home.glob("node*/cache/demo")))
    assert site.sql("SELECT count(*) FROM frames") == "0"


def test_a_damaged_cache_is_fetched_again_and_a_damaged_object_is_refused(site):
    site.colony(site.nodes[0], files={"large.bin": os.urandom(2 << 20)})
    tip = site.nodes[0].tip()
    for node in site.nodes:
        node.clone()
    for node in site.nodes:
        node.stop(signal.SIGTERM)
    packs = list(site.home.glob("node*/cache/demo/repo.git/objects/pack/*.pack"))
    assert len(packs) >= 3
    for pack in packs:
        pack.write_bytes(flipped(pack.read_bytes()))
    for node in site.nodes:
        assert site.run("git", "rev-parse", "HEAD", cwd=node.start().clone()) == tip

    name = f"{site.name}/" + site.sql("SELECT object FROM files ORDER BY bytes DESC LIMIT 1")
    site.seaweed.write(name, flipped(site.seaweed.read(name)))
    (new,) = site.add_nodes(1)
    assert "is damaged: it fails its checksum" in site.attempt("git", "ls-remote", new.git_url()).stderr
    site.seaweed.delete(name)
    assert "is damaged: it is missing" in site.attempt("git", "ls-remote", new.git_url()).stderr
    assert name.partition("/")[2] in new.log.read_text()


def flipped(content: bytes) -> bytes:
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def test_a_node_whose_disk_fails_gives_its_colony_away(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        writer = site.in_role("writes")
        packs = writer.data / "cache/demo/repo.git/objects/pack"
        # Nothing can be made in a file, not even by root.
        packs.rename(packs.with_name("away"))
        packs.touch()

        eventually(lambda: not all(node["fit"] for node in site.others(writer)[0].json("cluster")["nodes"]))
        eventually(lambda: site.in_role("writes") is not writer)
        crowd.see_landings()
        writer.stop()


def test_a_node_that_the_others_cannot_reach_keeps_no_colony(empty):
    astray = Node(empty, "astray", [*empty.flags, "--node-url", f"http://127.0.0.1:{free_port()}"]).start()
    token = empty.colony(astray)
    (node,) = empty.add_nodes(1)
    commit = eventually(lambda: node.propose(token, "new.txt").get("commit"))
    eventually(lambda: "cannot reach this one at" in astray.log.read_text())
    assert astray.tip() == commit and astray.propose(token, "next.txt")["status"] == "landed"
