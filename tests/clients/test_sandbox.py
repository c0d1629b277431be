"""The jail, on a real kernel, and the example modules, built with clang."""

import json
import time
from pathlib import Path
from typing import Any

import pytest

from conftest import FT, Host

EXAMPLES = Path(__file__).parents[2] / "examples/modules"


def set_keys(host: Host, **keys: object) -> None:
    host.run(FT, "policy", "demo", *(f"--set=tests.{key}={json.dumps(value)}" for key, value in keys.items()))


def commit(host: Host, files: dict[str, str | None], clone: str = "al") -> None:
    if not (host.home / clone).exists():
        host.run("git", "clone", "--quiet", host.git_url, clone)
    host.run("git", "pull", "--quiet", "--rebase", cwd=clone)
    for name, text in files.items():
        path = host.home / clone / name
        path.unlink() if text is None else path.write_text(text)
    host.run("git", "add", "--all", cwd=clone)
    host.run("git", "commit", "--quiet", "--message", "Change", cwd=clone)


def push(host: Host, clone: str = "al") -> str:
    return host.run("sh", "-c", "git push 2>&1 || git reset --quiet --hard @{upstream}", cwd=clone)


def land(host: Host, files: dict[str, str | None]) -> None:
    commit(host, files)
    assert "ft: landed" in push(host)


def last_run(host: Host, kind: str = "certify") -> dict[str, Any]:
    """With its log, once nothing is running."""
    deadline = time.monotonic() + 120
    while (view := json.loads(host.run(FT, "tests", "demo", "--json")))["running"]:
        assert time.monotonic() < deadline, view
        time.sleep(0.05)
    assert view["noJail"] is None
    run = next(run for run in view["runs"] if run["kind"] == kind)
    return json.loads(host.run(FT, "tests", "demo", "--log", run["id"], "--json"))


def install(host: Host, kind: str) -> None:
    host.run("clang", "--target=wasm32-wasi", "-O2", "-Wall", "-Werror", EXAMPLES / f"{kind}.c", "-o", "it.wasm")
    host.run(FT, "module", "add", "demo", kind, "example", "it.wasm")


@pytest.mark.parametrize(
    ("command", "limit", "cause"),
    [
        ("sleep 1000", {"seconds": 1}, "tests.seconds"),
        ("while :; do sleep 1000 & done", {"processes": 50}, "tests.processes"),
        ("cat /dev/zero > big; sleep 1000", {"disk_megabytes": 16}, "tests.disk_megabytes"),
        ("yes", {"output_megabytes": 8}, "tests.output_megabytes"),
        ("tail /dev/zero", {"memory_megabytes": 64}, "tests.memory_megabytes"),
        ("ln -s /etc/passwd $FT_REPORT", {}, "a link"),
        ("mkfifo $FT_REPORT", {}, "no file"),
        ("echo '<testsuite><testcase' > $FT_REPORT", {}, "not JUnit XML"),
        ("no-such-program", {}, "tests.mounts"),
    ],
)
def test_a_run_that_goes_wrong_ends_with_its_cause_while_changes_land(host, command, limit, cause):
    set_keys(host, command=command, **limit)
    land(host, {"b.txt": "two\n"})
    run = last_run(host)
    assert run["result"] == "failed"
    assert cause in run["summary"]
    assert host.run("git", "ls-remote", host.git_url, "certified") == ""


def test_a_run_sees_its_tree_and_its_mounts_and_leaves_nothing_behind(host):
    (host.home / "tools").mkdir()
    (host.home / "tools/hello").write_text("from the mount\n")
    host.home.chmod(0o755)
    mark = f"sleep 1000.{time.time_ns()}"
    own_loopback = (
        '$it = IO::Socket::INET->new(Listen => 1); IO::Socket::INET->new("localhost:" . $it->sockport) or die'
    )
    script = [
        f"cat a.txt {host.home}/tools/hello",
        f"! touch {host.home}/tools/more",
        f"! cat {host.home}/data/admin.token",
        f"! bash -c ': </dev/tcp/127.0.0.1/{host.url.rpartition(':')[2]}'",
        f"perl -MIO::Socket::INET -e '{own_loopback}'",
        "! env | grep FT_DATA",
        "! test -e left && ! test -e /tmp/left && touch left /tmp/left && echo changed >> a.txt",
        f"(setsid {mark} &)",
    ]
    set_keys(host, command=" && ".join(script), mounts=[str(host.home)], retries=0)
    last_run(host)
    land(host, {"b.txt": "two\n"})
    run = last_run(host)
    assert run["result"] == "passed", run
    assert run["log"].startswith("one\nfrom the mount\n")
    assert host.run("sh", "-c", "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' '; true").count(mark) == 0


def test_the_setup_has_the_network_and_runs_again_only_for_other_inputs_that_no_person_has_yet_to_see(host):
    fetch = f"bash -c ': </dev/tcp/127.0.0.1/{host.url.rpartition(':')[2]}'"
    set_keys(host, setup=f"{fetch} && grep -q o a.txt && date +%N > stamp", setup_inputs=["a.txt"], command="cat stamp")
    first = last_run(host)
    land(host, {"b.txt": "two\n"})
    assert (last_run(host)["result"], last_run(host)["log"]) == ("passed", first["log"])
    land(host, {"a.txt": "two\n"})
    assert last_run(host)["log"] != first["log"]

    land(host, {"a.txt": "three\n"})
    assert (last_run(host)["result"], last_run(host)["summary"]) == ("error", "tests.setup exited with 1")
    assert "Repair" not in host.run(FT, "intent", "list", "demo")

    host.run(FT, "policy", "demo", "--protect", "a.txt")
    commit(host, {"a.txt": "four\n"})
    assert "ft: waiting" in push(host)
    assert "until a person approves" in last_run(host, "review")["summary"]


def test_what_a_setup_builds_from_a_change_that_the_gate_returns_serves_no_other(host):
    set_keys(host, setup="cp a.txt built", command="cat built; ! test -e bad", gate=True)
    commit(host, {"a.txt": "never landed\n", "requirements.txt": "x\n", "bad": "x\n"})
    assert "tests_failed" in push(host)
    land(host, {"requirements.txt": "x\n"})
    host.run(FT, "tests", "demo", "--rerun")
    assert last_run(host)["log"] == "one\n"


def test_skipping_a_new_test_that_fails_is_no_repair(host):
    set_keys(host, command="cp a.txt $FT_REPORT")
    for outcome, result in [("failure", "failed"), ("skipped", "lost")]:
        land(host, {"a.txt": f"<testsuite><testcase classname='new' name='it'><{outcome}/></testcase></testsuite>"})
        assert last_run(host)["result"] == result


def test_the_example_check_returns_a_change(host):
    install(host, "check")
    commit(host, {"b.txt": 'say "path": fine\n', "c.txt": "DO NOT LAND\n"})
    assert "c.txt says DO NOT LAND" in push(host)
    land(host, {"b.txt": "fine\n", "a.txt": None})


def test_the_example_recipe_is_also_made_to_a_change_in_flight(host):
    land(host, {"a.txt": "see http://example.com/a\n"})
    commit(host, {"b.txt": "see http://example.com/b\n"})
    install(host, "recipe")
    host.run(FT, "recipe", "demo", "module", "example", "--scope", "*.txt")
    assert "ft: landed" in push(host)
    assert host.trunk_text("a.txt") == "see https://example.com/a\n"
    assert (host.home / "trunk/b.txt").read_text() == "see https://example.com/b\n"


def test_the_example_test_module_certifies_and_finds_a_break(host):
    land(host, {"required.txt": "a.txt\n"})
    install(host, "test")
    set_keys(host, module="example")
    assert last_run(host)["summary"] == "1 test passed"
    land(host, {"a.txt": None})
    assert [failure["name"] for failure in last_run(host)["failures"]] == ["has a.txt"]
