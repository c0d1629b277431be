"""Servers on loopback in a throwaway home, and the clients that use them."""

import http.client
import json
import os
import signal
import subprocess
import urllib.error
import urllib.request
import uuid
from pathlib import Path
from typing import Any

from stores import OPENER, Postgres, Proxy, Seaweed, eventually, free_port

FT = os.environ["FT_BIN"]


class Node:
    """Without `flags` it is a server with its own storage."""

    def __init__(self, site: "Site", name: str, flags: list[str]) -> None:
        self.site, self.data, self.flags = site, site.home / name, flags
        self.http, self.ssh = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.url = f"http://{self.http}"
        self.log = site.home / f"{name}.log"
        self.process: subprocess.Popen[str] | None = None
        site.servers.append(self)

    @property
    def command(self) -> list[str]:
        own = ["--data", str(self.data), "--http", self.http, "--ssh", self.ssh, "--config", "ft.toml"]
        return [FT, "serve", *own, *self.flags]

    def start(self) -> "Node":
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.site.home,
                env=self.site.env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        assert self.process.stdout and self.process.stdout.readline().startswith("listening"), self.log.read_text()
        self.site.admin = (self.data / "admin.token").read_text().strip()
        return self

    def send(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    def stop(self, number: int = signal.SIGKILL) -> int:
        self.send(number)
        assert self.process
        process, self.process = self.process, None
        process.communicate(timeout=120)
        return process.returncode

    def attempt(self, *words: object, token: str = "") -> subprocess.CompletedProcess[str]:
        return self.site.attempt(FT, *words, FT_URL=self.url, FT_TOKEN=token or self.site.admin)

    def ft(self, *words: object, token: str = "") -> str:
        return self.site.run(FT, *words, FT_URL=self.url, FT_TOKEN=token or self.site.admin)

    def json(self, *words: object) -> Any:
        return json.loads(self.ft(*words, "--json"))

    def request(self, path: str, body: bytes | None = None, token: str = "", **headers: str) -> tuple[int, bytes]:
        request = urllib.request.Request(self.url + path, body, {"Authorization": f"Bearer {token}", **headers})
        try:
            with OPENER.open(request, timeout=60) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    def tool(self, token: str, name: str, /, **arguments: object) -> Any:
        """What an MCP tool answers, refusal or not. A node that is not there counts as one to try again."""
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        try:
            status, body = self.request(
                "/mcp", json.dumps(call).encode(), token, **{"Content-Type": "application/json"}
            )
        except (OSError, http.client.HTTPException) as cause:
            return {"error": {"retryable": True, "message": f"no connection: {cause}"}}
        return json.loads(body)["result"]["structuredContent"] if status == 200 else json.loads(body)

    def propose(self, token: str, path: str, content: str = "new\n", **arguments: object) -> Any:
        return self.tool(
            token, "propose", summary=f"Add {path}", files=[{"path": path, "content": content}], **arguments
        )

    def git_url(self, token: str = "", colony: str = "demo") -> str:
        return f"http://x:{token or self.site.admin}@{self.http}/git/{colony}.git"

    def clone(self, *flags: str, token: str = "", colony: str = "demo") -> str:
        folder = f"clone-{uuid.uuid4().hex[:8]}"
        self.site.run("git", "clone", "--quiet", *flags, self.git_url(token, colony), folder)
        return folder

    def tip(self, colony: str = "demo") -> str:
        return self.site.run("git", "ls-remote", self.git_url(colony=colony), "refs/heads/main").split()[0]


class Site:
    """An empty database and a place in the bucket. With `proxied`, nodes reach each through a proxy."""

    def __init__(self, home: Path, postgres: Postgres, seaweed: Seaweed, proxied: bool = True) -> None:
        self.home, self.postgres, self.seaweed = home, postgres, seaweed
        self.name, self.admin = f"site_{uuid.uuid4().hex[:12]}", ""
        self.servers: list[Node] = []
        self.nodes: list[Node] = []
        postgres.sql("postgres", f"CREATE DATABASE {self.name}")
        self.database, self.objects = Proxy(postgres.port), Proxy(seaweed.port)
        database, objects = (self.database.port, self.objects.port) if proxied else (postgres.port, seaweed.port)
        self.flags = ["--database", f"postgres://ft@127.0.0.1:{database}/{self.name}"]
        self.flags += ["--objects", f"s3://tests/{self.name}"]
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{objects}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "FT_CLUSTER_KEY": "a dummy key that is long enough to be taken",
        }
        (home / ".gitconfig").write_text("[user]\nname = Author\nemail = author@example.test\n")
        self.configure("")

    def configure(self, settings: str) -> None:
        (self.home / "ft.toml").write_text(settings)

    def add_nodes(self, count: int) -> list[Node]:
        first = len(self.nodes)
        self.nodes += [Node(self, f"node{first + at}", self.flags).start() for at in range(count)]
        return self.nodes[first:]

    def running(self) -> list[Node]:
        return [node for node in self.nodes if node.process]

    def close(self) -> None:
        for server in self.servers:
            if server.process:
                server.stop()

    def attempt(self, *command: object, cwd: str = ".", **env: str) -> subprocess.CompletedProcess[str]:
        words = [str(word) for word in command]
        return subprocess.run(
            words, cwd=self.home / cwd, env=self.env | env, capture_output=True, text=True, timeout=180, check=False
        )

    def run(self, *command: object, cwd: str = ".", **env: str) -> str:
        done = self.attempt(*command, cwd=cwd, **env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def sql(self, statement: str) -> str:
        return self.postgres.sql(self.name, statement)

    def commit(self, folder: str, files: dict[str, bytes]) -> None:
        for path, content in files.items():
            (self.home / folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.home / folder / path).write_bytes(content)
        self.run("git", "add", "--all", cwd=folder)
        self.run("git", "commit", "--quiet", "--message", f"Change {', '.join(files)}"[:70], cwd=folder)

    def colony(self, node: Node, name: str = "demo", files: dict[str, bytes] | None = None) -> str:
        """Imports one, and returns an agent's token."""
        source = f"source-{uuid.uuid4().hex[:8]}"
        self.run("git", "init", "--quiet", "--initial-branch=main", source)
        self.commit(source, files or {"README.md": b"hello\n"})
        node.ft("import", name, source, "--preset", "local")
        node.ft("policy", name, "--set", "agents.calls_per_second=0")
        return node.ft("token", "create", name, "--name", "al", "--role", "agent")

    def in_role(self, role: str, colony: str = "demo", asked: Node | None = None) -> Node:
        """`role` is `writes` or `standby`."""

        def find() -> Node | None:
            done = (asked or self.running()[0]).attempt("cluster", "--json")
            seen = json.loads(done.stdout)["nodes"] if done.returncode == 0 else []
            urls = [node["url"] for node in seen if colony in node[role]]
            return next((node for node in self.running() if node.url in urls), None)

        return eventually(find)

    def others(self, node: Node) -> list[Node]:
        return [other for other in self.running() if other is not node]
