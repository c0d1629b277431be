"""`ft runner`, for a server with its own storage and for a cluster."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator

import pytest

from nodes import FT, Node, Site
from stores import eventually

Start = Callable[[Node, str], subprocess.Popen[bytes]]
CHECK = {"check.sh": b"test ! -e broken.txt\n"}


@pytest.fixture
def start_runner(empty: Site) -> Iterator[Start]:
    started: list[subprocess.Popen[bytes]] = []

    def start(node: Node, name: str) -> subprocess.Popen[bytes]:
        token = node.ft("token", "create", "demo", "--name", name, "--role", "runner")
        env = {"PATH": os.environ["PATH"], "HOME": str(empty.home / name), "FT_URL": node.url, "FT_TOKEN": token}
        with open(empty.home / f"{name}.log", "w") as log:
            started.append(subprocess.Popen([FT, "runner", "demo"], env=env, stderr=log))
        eventually(lambda: name in node.json("tests", "demo")["runners"])
        return started[-1]

    yield start
    for runner in started:
        runner.kill()
        runner.wait()


def is_certified(node: Node, commit: str) -> bool:
    return bool(node.attempt("tests", "demo", "--json").stdout.count(f'"certified":"{commit}"'))


def is_testing(marker: str) -> bool:
    return subprocess.run(["pgrep", "--full", marker], check=False, stdout=subprocess.DEVNULL).returncode == 0


@pytest.mark.parametrize("is_clustered", [False, True])
def test_a_runner_certifies_and_gates(empty, start_runner, is_clustered):
    node = empty.add_nodes(3)[0] if is_clustered else Node(empty, "own", []).start()
    token = empty.colony(node, files=CHECK | {f"deep/{number}/er/file.txt": b"%d" % number for number in range(50)})
    start_runner(empty.others(empty.in_role("writes"))[0] if is_clustered else node, "ci")
    command = "tests.command=test -e installed && test $(cat deep/49/er/file.txt) = 49 && sh check.sh"
    node.ft("policy", "demo", "--set", command, "--set", "tests.setup=touch installed", "--set", "tests.gate=true")
    eventually(lambda: is_certified(node, node.tip()))
    assert node.propose(token, "broken.txt", wait=45)["reason"]["code"] == "tests_failed"
    landed = node.propose(token, "fine.txt", wait=45)["commit"]
    eventually(lambda: is_certified(node, landed))
    assert "exited with 1" in (empty.home / "ci.log").read_text()
    assert not list(empty.home.glob("*/sandbox/colonies/demo/benches")), "a test was run on a server"


def test_a_runner_gets_large_files_and_its_token_nothing_else(empty, start_runner):
    node = Node(empty, "own", []).start()
    clone = node.clone(token=empty.colony(node))
    runner = start_runner(node, "ci")
    empty.run("git", "lfs", "install", "--skip-repo")
    empty.run("git", "lfs", "track", "*.bin", cwd=clone)
    empty.commit(clone, {"large.bin": os.urandom(20 << 20)})
    empty.commit(clone, {"sum.txt": empty.run("sha256sum", "large.bin", cwd=clone).encode()})
    node.ft("policy", "demo", "--set", "review.enabled=false")
    empty.run("git", "push", "--quiet", cwd=clone)
    node.ft("policy", "demo", "--set", "tests.command=sha256sum --check sum.txt")
    eventually(lambda: is_certified(node, node.tip()))

    token = node.ft("token", "create", "demo", "--name", "other", "--role", "runner")
    assert "good only for `ft runner`" in empty.attempt("git", "ls-remote", node.git_url(token)).stderr
    assert "good only for" in node.tool(token, "read", path="sum.txt")["error"]["message"]
    node.ft("new", "second")
    for colony, other in (("second", token), ("demo", empty.admin)):
        assert "--role runner" in node.attempt("runner", colony, token=other).stderr
    node.ft("token", "revoke", "demo", "--name", "ci")
    assert runner.wait(30) == 1


def test_a_run_goes_to_another_runner_when_its_own_dies(empty, start_runner):
    node = Node(empty, "own", []).start()
    empty.colony(node)
    first = start_runner(node, "first")
    node.ft("policy", "demo", "--set", "tests.command=sleep 3.0123")
    eventually(lambda: is_testing("^sleep 3.0123"))
    first.kill()
    eventually(lambda: not is_testing("^sleep 3.0123"), 2)
    start_runner(node, "second")
    eventually(lambda: is_certified(node, node.tip()))
    assert [run["result"] for run in node.json("tests", "demo")["runs"]] == ["passed"]


def test_a_runner_waits_for_a_server_that_has_yet_to_start(empty):
    node = Node(empty, "own", []).start()
    empty.colony(node)
    token = node.ft("token", "create", "demo", "--name", "ci", "--role", "runner")
    node.stop()
    env = empty.env | {"FT_URL": node.url, "FT_TOKEN": token}
    with subprocess.Popen([FT, "runner", "demo"], env=env, stderr=subprocess.PIPE, text=True) as runner:
        try:
            assert runner.stderr and any("Trying again" in line for line in runner.stderr)
            node.start()
            eventually(lambda: node.json("tests", "demo")["runners"] == ["ci"])
        finally:
            runner.kill()


def test_a_runner_goes_on_with_the_next_writer(site, start_runner):
    site.colony(site.nodes[0])
    writer = site.in_role("writes")
    node = site.others(writer)[0]
    runner = start_runner(node, "ci")
    node.ft("policy", "demo", "--set", "tests.command=sleep 5.0123")
    eventually(lambda: is_testing("^sleep 5.0123"))
    writer.stop()
    eventually(lambda: is_certified(node, node.tip()))
    runner.send_signal(signal.SIGTERM)
    assert runner.wait(30) == 0


def test_the_next_writer_has_what_earlier_runs_printed(site):
    site.colony(site.nodes[0])
    writer = site.in_role("writes")
    node = site.others(writer)[0]
    node.ft("policy", "demo", "--set", "tests.command=echo $((6 * 7)) passed")
    eventually(lambda: is_certified(node, node.tip()))
    (run,) = node.json("tests", "demo")["runs"]
    writer.stop()
    assert "42 passed" in eventually(lambda: node.attempt("tests", "demo", "--log", run["id"]).stdout)
    node.ft("colony", "delete", "demo", "--yes")
    assert site.sql("SELECT count(*) FROM run_logs") == "0"
