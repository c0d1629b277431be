"""The real agent programs under `ft run`, each with a scripted model, a dummy key and a throwaway home."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from conftest import FT, Host
from scripted_model import Turn, serving

PATH = f"{Path(__file__).parent / 'node_modules/.bin'}:{Path(FT).parent}:{os.environ['PATH']}"


def settings(host: Host, program: str, url: str) -> dict[str, str]:
    if program == "claude":
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
        return {"PATH": PATH, "ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": "dummy"} | quiet
    (host.home / f".{program}").mkdir()
    if program == "codex":
        (host.home / ".codex/config.toml").write_text(
            "model_provider = 'scripted'\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n"
            "[features]\nplugins = false\n"
            f"[model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}/v1'\nenv_key = 'DUMMY_KEY'\n"
        )
        # Codex makes no helper for its sandbox in a home that is inside the temporary folder.
        (host.home / "tmp").mkdir()
        return {"PATH": PATH, "DUMMY_KEY": "dummy", "TMPDIR": str(host.home / "tmp")}
    chosen = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    (host.home / ".gemini/settings.json").write_text(json.dumps(chosen))
    return {"PATH": PATH, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}


def calls(program: str, folder: Path) -> tuple[Turn, Turn]:
    """How it reads a.txt, and how it writes b.txt."""
    read, write = {"file_path": str(folder / "a.txt")}, {"file_path": str(folder / "b.txt"), "content": "two\n"}
    if program == "codex":
        return ("exec_command", {"cmd": "sed -n '1,200p' a.txt"}), ("exec_command", {"cmd": "echo two > b.txt"})
    return (("Read", read), ("Write", write)) if program == "claude" else (("read_file", read), ("write_file", write))


@pytest.mark.parametrize(
    ("program", "arguments"),
    [
        ("claude", ["--model", "claude-sonnet-4-5"]),
        ("codex", ["--model", "scripted", "--price", "3,15"]),
        ("gemini", ["--model", "gemini-2.5-pro", "--price", "3,15", "--", "--skip-trust"]),
    ],
)
def test_it_is_resumed_after_a_stale_read_and_lands_with_its_reads(host: Host, program: str, arguments: list[str]):
    requests: list[str] = []

    def script() -> Iterator[Turn]:
        read, write = calls(program, next(host.home.glob("runs/*/admin.*")))
        yield read
        host.run("git", "clone", "--quiet", host.git_url, "other")
        (host.home / "other/a.txt").write_text("changed\n")
        host.run("git", "commit", "--quiet", "--all", "--message", "Change", cwd="other")
        host.run("git", "push", cwd="other")
        yield write
        yield "Said two."
        yield read
        yield "Said two.\nLesson: a.txt moves often"

    def play(request: str) -> Turn:
        requests.append(request)
        return next(turns, "Nothing more.")

    turns = script()
    with serving(play) as url:
        flags = ["--agent", program, "--budget", "5", "--dir", "runs", "--timeout", "60", "--json", *arguments]
        summary = json.loads(host.run(FT, "run", "demo", *flags, **settings(host, program, url)))
    assert summary["verdicts"] == {"returned": 1, "landed": 1}
    assert all(text in requests[3] for text in ["Said two.", "stale_read"])
    assert host.trunk_text("b.txt") == "two\n"
    note = json.loads(host.run(FT, "why", "demo", "b.txt:1", "--json"))["note"]
    blob = host.run("git", "rev-parse", "HEAD:a.txt", cwd="trunk")
    assert note["reads"] == [{"path": "a.txt", "blob": blob, "known": "hooked"}]
    assert note["lesson"] == "a.txt moves often"
    assert note["agent"]["usage"] == {"usd": pytest.approx(0.0225), "inputTokens": 5000, "outputTokens": 500}


def test_a_program_that_is_logged_out_is_reported_and_sends_nothing_to_a_person(host: Host):
    with serving(lambda _: "Unused.") as url:
        env = host.env | settings(host, "claude", url)
        del env["ANTHROPIC_AUTH_TOKEN"]
        command = [FT, "run", "demo", "--agent", "claude"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 1
    assert "login" in done.stderr
    assert json.loads(host.run(FT, "intent", "list", "demo", "--json"))[0]["status"] == "open"


def test_claude_code_is_held_to_the_budget_within_one_call(host: Host):
    def play(_: str) -> Turn:
        return calls("claude", next(host.home.glob("runs/*/admin.*/.git/logs")).parents[1])[1]

    with serving(play) as url:
        flags = ["--agent", "claude", "--model", "claude-sonnet-4-5", "-n", "3", "--budget", "0.05", "--dir", "runs"]
        summary = json.loads(host.run(FT, "run", "demo", *flags, "--json", **settings(host, "claude", url)))
    assert summary["usd"] == pytest.approx(0.05, abs=0.0045)
    assert "budget" in summary["ending"]
    assert len(summary["drafts"]) == 1


def test_claude_code_works_in_a_connected_clone(host: Host):
    access = {"FT_URL": host.url, "FT_TOKEN": host.token}
    helper, remote = f"credential.helper=!ft credential {host.url}", f"{host.url}/git/demo.git"
    host.run("git", "-c", helper, "clone", "--quiet", remote, "clone", PATH=PATH, **access)
    host.run(FT, "connect", "--client", "claude", "--write", cwd="clone", **access)
    propose: Turn = ("Bash", {"command": "ft propose -m Two --intent i1"})
    turns: Iterator[Turn] = iter([("mcp__firetrident__take", {}), *calls("claude", host.home / "clone"), propose])
    with serving(lambda _: next(turns, "Done.")) as url:
        allowed = ["--permission-mode", "acceptEdits", "--allowedTools", "mcp__firetrident,Bash(ft propose:*)"]
        host.run("claude", "--print", "Work.", *allowed, cwd="clone", **settings(host, "claude", url), **access)
    note = json.loads(host.run(FT, "why", "demo", "b.txt:1", "--json"))["note"]
    assert (note["intent"]["id"], [read["path"] for read in note["reads"]]) == ("i1", ["a.txt"])
    assert [write["path"] for write in note["writes"]] == ["b.txt"]
