"""A throwaway server with one colony, for the measurements in this folder."""

import asyncio
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "agent"), ("EMAIL", "agent@example.test"))
}


def git(folder: Path, *arguments: str) -> str:
    return subprocess.run(
        ["git", "-C", folder, *arguments], env=os.environ | IDENTITY, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


@dataclass
class Colony:
    binary: Path
    environment: dict[str, str]
    clone: Path
    remote: str = ""
    url: str = ""

    def ft(self, command: str, *arguments: str) -> Any:
        line = [str(self.binary), *command.split(), "trial", *arguments, "--json"]
        done = subprocess.run(line, env=self.environment, check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]
        return json.loads(done.stdout)

    def push(self, commit: str) -> tuple[str, str]:
        """The verdict's status, and its reason."""
        line = ["git", "-C", str(self.clone), "push", self.remote, f"{commit}:refs/for/main"]
        said = subprocess.run(line, env=self.environment, check=False, capture_output=True, text=True).stderr
        verdict = re.search(r"ft: (landed|closed|waiting|returned) \w+ ?(.*)", said)
        assert verdict, said
        return verdict[1], verdict[2].strip()

    def configure(self, *settings: str) -> None:
        self.ft("policy", *(f"--set={setting}" for setting in settings))

    def token(self, name: str) -> str:
        return str(self.ft("token create", "--name", name, "--role", "agent")["token"])

    def call(self, token: str, tool: str, **arguments: object) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            f"{self.url}/api/colonies/trial/{tool}", json.dumps(arguments).encode(), headers
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def tested(self) -> Any:
        """What `ft tests` says once nothing is running."""
        while (view := self.ft("tests"))["running"]:
            time.sleep(0.05)
        return view

    def tip(self) -> str:
        git(self.clone, "fetch", "--quiet", "--no-tags", self.remote, "main")
        return git(self.clone, "rev-parse", "FETCH_HEAD")

    def commit(self, tree: str, parent: str) -> str:
        return git(self.clone, "commit-tree", tree, "-p", parent, "-m", f"Make {tree}")

    def force(self, tree: str) -> None:
        """Makes `tree` trunk's, whatever the code checks would say."""
        if git(self.clone, "rev-parse", f"{(tip := self.tip())}^{{tree}}") != git(self.clone, "rev-parse", tree):
            self.configure("code.guards=false", "code.syntax=false")
            assert self.push(self.commit(tree, tip))[0] == "landed"
            self.configure("code.guards=true", "code.syntax=true")


class Line:
    """One agent's own connection, for loads of thousands of calls a second."""

    def __init__(self, token: str, ends: tuple[asyncio.StreamReader, asyncio.StreamWriter]) -> None:
        self.token, (self.reader, self.writer) = token, ends

    @classmethod
    async def open(cls, url: str, token: str) -> "Line":
        return cls(token, await asyncio.open_connection("127.0.0.1", url.rsplit(":")[-1]))

    async def call(self, tool: str, **arguments: object) -> Any:
        body = json.dumps(arguments)
        head = f"POST /api/colonies/trial/{tool} HTTP/1.1\r\nHost: ft\r\nAuthorization: Bearer {self.token}"
        self.writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        length = (await self.reader.readuntil(b"\r\n\r\n")).split(b"content-length: ")[1].split()[0]
        return json.loads(await self.reader.readexactly(int(length)))


@contextmanager
def serving(binary: Path, folder: Path) -> Iterator[tuple[Colony, subprocess.Popen[str]]]:
    """A server on the data in `folder`, which outlasts it."""
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "FT_DATA": f"{folder}/data",
        "no_proxy": "127.0.0.1",
    }
    serve = [str(binary.resolve()), "serve", "--http", "127.0.0.1:0", "--ssh", "127.0.0.1:0"]
    with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield Colony(binary.resolve(), environment, folder, url=server.stdout.readline().split()[1]), server
        finally:
            server.terminate()


def megabytes(server: subprocess.Popen[str]) -> str:
    sizes = dict(
        line.split()[:2] for line in Path(f"/proc/{server.pid}/status").read_text().splitlines() if "Rss" in line
    )
    return f"{int(sizes['RssAnon:']) >> 10} MB of its own, and {int(sizes['RssFile:']) >> 10} MB of mapped files"


@contextmanager
def colony(
    binary: Path, repository: Path, start: str, preset: str, variables: dict[str, str] | None = None, settings: str = ""
) -> Iterator[Colony]:
    """Its trunk is the commit `start` of `repository`. `variables` and `settings` are the server's."""
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "FT_DATA": f"{folder}/data", "no_proxy": "127.0.0.1"}
        git(work, "clone", "--quiet", "--bare", "--shared", str(repository.resolve()), "agent.git")
        git(work, "init", "--quiet", "--bare", "--initial-branch=main", "past.git")
        git(repository, "push", "--quiet", f"{folder}/past.git", f"{start}:refs/heads/main")
        (work / "ft.toml").write_text(f"http = '127.0.0.1:0'\nssh = '127.0.0.1:0'\n{settings}")
        serve = [str(binary.resolve()), "serve", "--config", f"{folder}/ft.toml"]
        with subprocess.Popen(
            serve, env=environment | (variables or {}), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                assert server.stdout
                address = server.stdout.readline().split()[1].removeprefix("http://")
                trial = Colony(binary.resolve(), environment, work / "agent.git", url=f"http://{address}")
                trial.ft("import", f"{folder}/past.git", "--preset", preset)
                trial.configure("agents.calls_per_second=0", f"review.enabled={str(preset != 'local').lower()}")
                trial.remote = f"http://agent:{trial.token('agent')}@{address}/git/trial.git"
                yield trial
            finally:
                server.terminate()
