"""What a machine does to a server: kills, a full disk, flipped bytes, a clock that jumps, and input just past each limit."""

import hashlib
import http.client
import itertools
import json
import os
import random
import re
import shutil
import subprocess
import threading
import time
import urllib.error
import urllib.request
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from conftest import FT, Host

GONE = (OSError, http.client.HTTPException, json.JSONDecodeError)


def add(host: Host, path: str, content: str = "x\n", token: str = ""):
    return host.call("propose", {"summary": "Add", "files": [{"path": path, "content": content}]}, token)


def restart(host: Host, settings: str) -> None:
    (host.home / "ft.toml").write_text(settings)
    host.kill()
    host.start("--config", "ft.toml")


def assert_sound(host: Host, acknowledged) -> None:
    shutil.rmtree(host.home / "copy", ignore_errors=True)
    host.run("git", "clone", "--quiet", "--mirror", host.git_url, "copy")
    host.run("git", "fsck", "--strict", cwd="copy")
    assert set(acknowledged) <= set(host.run("git", "rev-list", "main", cwd="copy").split())
    host.run(FT, "verify", "demo")


def test_kills_under_mixed_load_lose_no_acknowledged_landing(host):
    settings = "[storage]\ncheckpoint_bytes = 20_000\nrepack_bytes = 50_000\n"
    host.run(FT, "policy", "demo", "--protect", "guarded/**", "--set", "agents.calls_per_second=0")
    restart(host, settings)
    admin = (host.home / "data/admin.token").read_text().strip()
    tokens = {name: host.run(FT, "token", "create", "demo", "--name", name, "--role", "agent") for name in "mr"}
    host.run("git", "clone", "--quiet", host.git_url, "agent")
    landed: dict[str, list[str]] = {"git": [], "mcp": [], "review": []}
    is_over = threading.Event()

    def push(turn):
        (host.home / f"agent/{turn % 20}.txt").write_text(f"{turn}\n")
        host.run("git", "add", ".", cwd="agent")
        host.run("git", "commit", "--message", f"Turn {turn}", cwd="agent")
        landed["git"] += re.findall(r"ft: landed p\d+ (\w{40})", host.attempt("git", "push", cwd="agent").stderr)

    def mcp(turn):
        arguments = {"summary": "Add", "files": [{"path": f"mcp/{turn % 64}/{turn}", "content": f"{turn}\n"}]}
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "propose", "arguments": arguments},
        }
        headers = {"Authorization": f"Bearer {tokens['m']}", "Content-Type": "application/json"}
        answer = urllib.request.urlopen(urllib.request.Request(f"{host.url}/mcp", json.dumps(call).encode(), headers))
        landed["mcp"] += filter(None, [json.load(answer)["result"]["structuredContent"].get("commit")])

    def review(turn):
        waiting = add(host, f"guarded/{turn % 64}/{turn}", token=tokens["r"]).get("proposalId")
        landed["review"] += filter(None, [host.call(f"review/{waiting}", {"decision": "approve"}, admin).get("commit")])

    def repack(_):
        host.call("repack", token=admin)

    def keep_at(work):
        for turn in itertools.takewhile(lambda _: not is_over.wait(0.005), itertools.count()):
            with suppress(*GONE):
                work(turn)

    moments = random.Random(1)
    with ThreadPoolExecutor(4) as threads:
        workers = [threads.submit(keep_at, work) for work in (push, mcp, review, repack)]
        try:
            for _ in range(int(os.environ.get("KILLS", "25"))):
                time.sleep(moments.uniform(0.01, 0.5))
                restart(host, settings)
        finally:
            is_over.set()
    assert [worker.result() for worker in workers] and all(landed.values())
    print({way: len(commits) for way, commits in landed.items()})
    assert_sound(host, itertools.chain(*landed.values()))
    assert host.server
    host.server.terminate()
    assert host.server.wait() == 0
    host.run("git", "fsck", "--strict", cwd="data/colonies/demo/repo.git")


def test_a_full_disk_is_reported_and_once_it_is_freed_work_goes_on(host):
    host.run(FT, "policy", "demo", "--set", "agents.calls_per_second=0")
    host.kill()
    (host.home / "ft.toml").write_text("[storage]\ncheckpoint_bytes = 100_000\n")
    shutil.copytree(host.home / "data", host.home / "kept", ignore=shutil.ignore_patterns("sandbox", "index"))
    move = 'mount -t tmpfs -o size=32m small data && cp -R kept/. data && exec "$@"'
    host.start("--config", "ft.toml", prefix=("unshare", "-rm", "sh", "-c", move, "sh"))
    assert host.server
    inside = Path(f"/proc/{host.server.pid}/root{host.home}/data")
    noise, landed = random.Random(1), [add(host, "first")["commit"]]
    for round in range(3):
        (inside / "filler").write_bytes(bytes(max(shutil.disk_usage(inside).free - 150_000 * round, 0)))
        for turn in range(100):
            verdict = add(host, f"{round}/{turn}", noise.randbytes(20_000).hex())
            if "error" in verdict:
                break
            landed.append(verdict["commit"])
        assert "No space left" in verdict["error"]["message"] and verdict["error"]["retryable"]
        assert host.run("git", "ls-remote", host.git_url, "main")
        (inside / "filler").unlink()
        landed.append(add(host, f"{round}/freed")["commit"])
    assert_sound(host, landed)


KINDS = [
    "colonies/demo/journal/*",
    "colonies/demo/snapshot",
    "colonies/demo/events/*",
    "colonies/demo/repo.git/objects/pack/*.pack",
    "colonies/demo/repo.git/objects/pack/*.idx",
    "colonies/demo/repo.git/packed-refs",
    "directory/*",
    "index/**/db",
    "signing.key",
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_flipped_byte_gives_an_error_or_the_right_answer(host, kind):
    """A journal's last frame cannot be told from a torn write, so something unimportant comes last."""
    host.run(FT, "policy", "demo", "--set", "agents.calls_per_second=0")
    texts = {f"f{number}": f"text {number}\n" * 20 for number in range(8)}
    landed = []
    for number, (path, text) in enumerate(texts.items()):
        landed.append(add(host, path, text)["commit"])
        if number == 4:
            host.run(FT, "colony", "repack", "demo")
    host.run(FT, "pause", "demo")
    host.run(FT, "token", "create", "demo", "--name", "last", "--role", "reader")
    host.kill()
    data, kept = host.home / "data", host.home / "kept"
    shutil.copytree(data, kept)
    name = max(kept.glob(kind), key=lambda path: path.stat().st_size).relative_to(kept)
    stored = (kept / name).read_bytes()
    for at in random.Random(1).sample(range(len(stored.rstrip(b"\0"))), int(os.environ.get("FLIPS", "6"))):
        shutil.rmtree(data)
        shutil.copytree(kept, data)
        (data / name).chmod(0o600)
        (data / name).write_bytes(stored[:at] + bytes([stored[at] ^ 0x10]) + stored[at + 1 :])
        if "events" in kind:
            shutil.rmtree(data / "index")
        try:
            host.start()
        except ValueError:
            assert host.server and host.server.wait() == 1, at
            continue
        read = host.call("read", {"paths": list(texts)})
        assert "error" in read or {file["path"]: file["content"] for file in read["files"]} == texts, at
        why = host.call("why", {"path": "f2", "line": 1})
        assert "error" in why or why["commit"] == landed[2], at
        shutil.rmtree(host.home / "copy", ignore_errors=True)
        if host.attempt("git", "clone", "--bare", host.git_url, "copy").returncode == 0:
            assert host.run("git", "rev-parse", "main", cwd="copy") == landed[-1], at
        assert host.server and host.server.poll() is None, at
        host.kill()


def test_a_clock_that_jumps_stops_no_landing_and_ends_only_silent_leases(host):
    clock = host.home / "clock"
    clock.write_text("+0")
    host.kill()
    library = str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")))
    host.start(LD_PRELOAD=library, FAKETIME_TIMESTAMP_FILE=str(clock), FAKETIME_NO_CACHE="1", DONT_FAKE_MONOTONIC="1")
    holder, landed = host.run(FT, "token", "create", "demo", "--name", "bo", "--role", "agent"), []
    host.run("git", "clone", "--quiet", host.git_url, "agent")
    assert host.call("take", token=holder)["intent"]
    for turn, (jump, status) in enumerate([("-400d", "held"), ("+400d", "open"), ("-2h", "open"), ("+0", "open")]):
        clock.write_text(jump)
        landed.append(add(host, f"tool{turn}")["commit"])
        assert json.loads(host.run(FT, "intent", "show", "demo", "i1", "--json"))["status"] == status
        host.run("git", "pull", "--rebase", cwd="agent")
        (host.home / f"agent/git{turn}").write_text("x\n")
        host.run("git", "add", ".", cwd="agent")
        host.run("git", "commit", "--message", "Add", cwd="agent")
        assert "landed" in host.attempt("git", "push", cwd="agent").stderr
        host.run(FT, "status", "demo")
    assert_sound(host, landed)


def pushed(host: Host, commits: list[tuple[str, list[str]]], *options: str) -> str:
    """What a push of these says. Each is a message, and the empty files that it adds."""
    stream = [
        f"commit refs/heads/big\ncommitter A <a@example.test> {number} +0000\ndata {len(message)}\n{message}\n"
        + ("from refs/heads/main\n" if number == 0 else "")
        + "".join(f"M 100644 inline {path}\ndata 0\n" for path in paths)
        for number, (message, paths) in enumerate(commits)
    ]
    subprocess.run(
        ["git", "fast-import", "--quiet", "--force"],
        input="".join(stream).encode(),
        cwd=host.home / "source",
        check=True,
    )
    return host.attempt("git", "push", *options, host.git_url, "big:main", cwd="source").stderr


def posted(host: Host, path: str, body: bytes) -> str:
    kind = "application/vnd.git-lfs+json" if "lfs" in path else f"application/x-{path}-request"
    headers = {"Authorization": f"Bearer {host.token}", "Content-Type": kind}
    try:
        answer = urllib.request.urlopen(urllib.request.Request(f"{host.url}/git/demo.git/{path}", body, headers))
    except urllib.error.HTTPError as refusal:
        answer = refusal
    return answer.read().decode(errors="replace")


def sent(host: Host, count: int, entries: bytes) -> str:
    command = f"{'0' * 40} {'1' * 40} refs/for/main\0report-status\n".encode()
    pack = b"PACK\0\0\0\2" + count.to_bytes(4, "big") + entries
    return posted(
        host, "git-receive-pack", b"%04x%s0000" % (len(command) + 4, command) + pack + hashlib.sha1(pack).digest()
    )


def stacked_deltas(count: int) -> bytes:
    entries = [b"\x32" + zlib.compress(b"\0\0")]
    for number in range(1, count + 1):
        entries.append(bytes([0x65, len(entries[-1])]) + zlib.compress(b"\2\2\2" + number.to_bytes(2, "big")))
    return b"".join(entries)


PAST_LIMITS = {
    "10000 commits": lambda host: pushed(host, [("m", ["a.txt"])] * 10_001),
    "100000": lambda host: pushed(host, [("m", [f"{number // 300}/{number}" for number in range(100_001)])]),
    "10000": lambda host: pushed(host, [("m", ["b"])], *(f"-oread=r{number}" for number in range(10_001))),
    "1048576": lambda host: pushed(host, [("m" * (2**20 + 1), ["b"])]),
    "4096": lambda host: pushed(host, [("m", ["/".join(["d" * 240] * 17) + "e"])]),
    "256": lambda host: pushed(host, [("m", ["d/" * 257 + "f"])]),
    "20000000": lambda host: sent(host, 20_000_001, b""),
    "4095": lambda host: sent(host, 4097, stacked_deltas(4096)),
    "33554432": lambda host: posted(host, "git-upload-pack", (b"0032want " + b"1" * 40 + b"\n") * (2**25 // 50 + 1)),
    "1000": lambda host: posted(
        host,
        "info/lfs/objects/batch",
        json.dumps({"operation": "upload", "objects": [{"oid": "1" * 64, "size": 1}] * 1001}).encode(),
    ),
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_input_just_past_a_limit_is_refused_by_its_number_in_little_memory(host, limit):
    assert host.server
    before = host.run("git", "ls-remote", host.git_url)
    subprocess.run(["prlimit", f"--pid={host.server.pid}", f"--data={2**31}"], check=True)
    assert limit in PAST_LIMITS[limit](host)
    assert host.run("git", "ls-remote", host.git_url) == before
    assert int(Path(f"/proc/{host.server.pid}/status").read_text().split("VmHWM:")[1].split()[0]) < 250_000
