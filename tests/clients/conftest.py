"""A server on loopback, with the colony `demo`, in a throwaway home."""

import json
import os
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

FT = os.environ["FT_BIN"]


@dataclass
class Host:
    home: Path
    url: str = ""
    ssh: str = ""
    token: str = ""
    server: subprocess.Popen[str] | None = None

    @property
    def env(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "FT_DATA": str(self.home / "data"),
        }

    @property
    def git_url(self) -> str:
        return f"{self.url}/git/demo.git".replace("://", f"://al:{self.token}@")

    def run(self, *command: object, cwd: str = ".", **env: str) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(
            words, cwd=self.home / cwd, env=self.env | env, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def attempt(self, *command: object, cwd: str = ".") -> subprocess.CompletedProcess[str]:
        words = [str(word) for word in command]
        return subprocess.run(
            words, cwd=self.home / cwd, env=self.env, capture_output=True, text=True, timeout=120, check=False
        )

    def call(self, route: str, body: object = None, token: str = "") -> Any:
        """What a route of the colony answers, refusal or not."""
        headers = {"Authorization": f"Bearer {token or self.token}"}
        request = urllib.request.Request(
            f"{self.url}/api/colonies/demo/{route}", json.dumps(body or {}).encode(), headers
        )
        try:
            return json.load(urllib.request.urlopen(request, timeout=60))
        except urllib.error.HTTPError as refusal:
            return json.load(refusal)

    def trunk_text(self, path: str) -> str:
        self.run("git", "clone", "--quiet", self.git_url, "trunk")
        self.run(FT, "verify", "demo")
        return (self.home / "trunk" / path).read_text()

    def start(self, *flags: str, prefix: tuple[str, ...] = (), **env: str) -> None:
        """On the ports that it had before, as an argument of `prefix`."""
        http, ssh = (url.partition("://")[2] or "127.0.0.1:0" for url in (self.url, self.ssh))
        serve = [*prefix, FT, "serve", "--http", http, "--ssh", ssh, *flags]
        self.server = subprocess.Popen(serve, cwd=self.home, env=self.env | env, stdout=subprocess.PIPE, text=True)
        assert self.server.stdout
        _, self.url, self.ssh = self.server.stdout.readline().split()

    def kill(self) -> None:
        assert self.server
        self.server.kill()
        self.server.wait()


@pytest.fixture
def bare_host(tmp_path: Path) -> Iterator[Host]:
    """Without a colony."""
    host = Host(tmp_path)
    (tmp_path / ".gitconfig").write_text("[user]\nname = Author\nemail = author@example.test\n")
    host.start()
    yield host
    host.kill()


@pytest.fixture
def host(bare_host: Host) -> Host:
    host = bare_host
    host.run("git", "init", "--quiet", "--initial-branch=main", "source")
    for text in ("zero\n", "one\n"):
        (host.home / "source/a.txt").write_text(text)
        host.run("git", "add", ".", cwd="source")
        host.run("git", "commit", "--quiet", "--message", text, cwd="source")
    host.run(FT, "import", "demo", "source", "--preset", "local")
    host.run(FT, "intent", "add", "demo", "Say two", "--footprint", "a.txt")
    host.token = host.run(FT, "token", "create", "demo", "--name", "al", "--role", "agent")
    return host
