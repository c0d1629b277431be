"""From a data folder into a cluster and out again, and a cluster's backup."""

import json
import os
import shutil
import signal
import tarfile
from pathlib import Path

from crowd import Crowd
from nodes import FT, Node, Site


def migrate(site: Site, to: str, data: str):
    return site.attempt(FT, "migrate", "--to", to, "--data", data, *site.flags, "--json")


def state_of(node: Node):
    site = node.site
    return [
        site.run("git", "ls-remote", node.git_url()),
        site.run("ssh-keyscan", "-t", "ed25519", "-p", node.ssh.partition(":")[2], "127.0.0.1").split()[-1],
        node.request("/.well-known/firetrident-keys.json"),
        (site.home / node.clone() / "large.bin").read_bytes(),
        *(node.json(*words.split()) for words in ("colony list", "verify demo", "token list demo", "policy demo")),
        *(node.json(*words.split()) for words in ("intent list demo", "review demo", "why demo 0.txt:1")),
    ]


def test_there_and_back_again(empty):
    own = Node(empty, "own", []).start()
    token = empty.colony(own)
    own.ft("new", "unborn")
    own.ft("policy", "demo", "--protect", "deploy/**", "--set", "review.enabled=false")
    own.ft("intent", "add", "demo", "Write the last chapter", "--footprint", "last.txt")
    empty.run("git", "lfs", "install", "--skip-repo")
    clone = own.clone(token=token)
    empty.run("git", "lfs", "track", "*.bin", cwd=clone)
    empty.commit(clone, {"large.bin": os.urandom(100_000), "pack.dat": os.urandom(2 << 20)})
    empty.run("git", "push", "--quiet", cwd=clone)
    for number in range(50):
        own.propose(token, f"{number}.txt", f"{number}\n" * 500)
    own.ft("key", "rotate")
    assert own.propose(token, "deploy/prod.txt")["status"] == "waiting"
    key = own.tool(token, "join", name="late")["resumeKey"]
    own.tool(token, "read", path="read.txt", resumeKey=key)
    before = state_of(own)
    assert "another server is using" in migrate(empty, "cluster", "own").stderr
    # So that the last landings are only in its journal.
    own.stop(signal.SIGKILL)

    moved = json.loads(migrate(empty, "cluster", "own").stdout)
    assert [(it["colony"], it["verified"]) for it in moved] == [("demo", 51), ("unborn", 0)]
    nodes = empty.add_nodes(3)
    assert [state_of(node) for node in nodes] == [before] * 3
    assert nodes[1].propose(token, "read.txt")["status"] == "landed"
    assert "stop them all first" in migrate(empty, "embedded", "back").stderr
    before = state_of(nodes[2])
    for node in nodes:
        node.stop(signal.SIGTERM)

    assert "has been used" in migrate(empty, "cluster", "own").stderr
    assert "is not empty" in migrate(empty, "embedded", "own").stderr
    assert json.loads(migrate(empty, "embedded", "back").stdout)[0]["verified"] == 52
    empty.run("git", "fsck", "--strict", cwd="back/colonies/demo/repo.git")
    back = Node(empty, "back", []).start()
    assert state_of(back) == before
    assert back.propose(token, "use.txt", resumeKey=key)["reason"]["code"] == "stale_read"


def test_no_node_starts_on_half_a_migration_and_it_can_be_run_again(empty):
    own = Node(empty, "own", []).start()
    empty.colony(own)
    tip = own.tip()
    own.stop(signal.SIGTERM)
    empty.database.lose_answer_to = b"snapshot"
    assert migrate(empty, "cluster", "own").returncode == 1
    assert "has not finished" in empty.attempt(*Node(empty, "early", empty.flags).command).stderr
    assert "has not finished" in migrate(empty, "embedded", "back").stderr
    assert migrate(empty, "cluster", "own").returncode == 0
    assert empty.add_nodes(1)[0].tip() == tip


def test_a_folder_of_the_first_format_migrates(empty):
    with tarfile.open(Path(__file__).parents[1] / "formats/1.tar.gz") as archive:
        archive.extractall(empty.home / "old")
    folder = empty.home / "old/data"
    assert json.loads(migrate(empty, "cluster", str(folder)).stdout)[0]["verified"] > 0
    shutil.rmtree(folder)
    assert empty.add_nodes(1)[0].json("verify", "demo")["bad"] == []


def test_a_backup_of_a_busy_cluster_has_all_that_was_acknowledged(site):
    with Crowd(site, site.colony(site.nodes[0])) as crowd:
        crowd.see_landings(100)
        acknowledged = set(crowd.landed.copy().values())
        site.others(site.in_role("writes"))[0].ft("backup", "all.tar")
    site.run(FT, "restore", "all.tar", "--data", "restored")
    restored = Node(site, "restored", []).start()
    assert acknowledged <= set(site.run("git", "rev-list", "HEAD", cwd=restored.clone(token=crowd.token)).split())
    restored.ft("verify", "demo")
