"""PostgreSQL and an S3 server on loopback, each in a throwaway folder, and a proxy that can lose what they answer."""

import contextlib
import json
import os
import random
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_given: set[int] = set()


def eventually(probe: Callable[[], T | None], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"it has not happened in {seconds} s"
        time.sleep(0.05)
    return value


def free_port() -> int:
    """Below those that the kernel gives to clients, so that it stays free while its server restarts."""
    while True:
        port = random.randrange(12_000, 22_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given:
                _given.add(port)
                return port


class Postgres:
    """With `copied`, it is that server as of now, as a replica is that has just been promoted."""

    def __init__(self, folder: Path, copied: "Postgres | None" = None) -> None:
        self.folder, self.port = folder, free_port()
        self.url = f"postgres://ft@127.0.0.1:{self.port}"
        # It refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        folder.mkdir()
        if self.user:
            shutil.chown(folder, self.user)
        if copied:
            self.run("pg_basebackup", "--dbname", copied.url, "--checkpoint=fast", "--no-sync")
        else:
            self.run("initdb", "--username=ft", "--auth=trust", "--no-sync", "--no-instructions")
        self.set(f"port = {self.port}", "listen_addresses = '127.0.0.1'", "unix_socket_directories = ''")
        # After a crash it would otherwise sync each file of every test's database.
        self.set("max_connections = 300", "recovery_init_sync_method = syncfs")
        self.start()

    def run(self, *command: str) -> None:
        words = [*command, "--pgdata", str(self.folder / "data")]
        subprocess.run(words, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def set(self, *lines: str) -> None:
        with open(self.folder / "data/postgresql.conf", "a") as settings:
            settings.writelines(f"{line}\n" for line in lines)

    def start(self) -> None:
        self.run("pg_ctl", "start", "--wait", "--timeout=300", "--log", str(self.folder / "log"))

    def crash(self) -> None:
        self.run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def sql(self, database: str, statement: str) -> str:
        words = ["psql", f"{self.url}/{database}", "--no-psqlrc", "--no-align", "--tuples-only", "--command", statement]
        env = os.environ | {"PGOPTIONS": "-c search_path=firetrident"}
        return subprocess.run(words, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Seaweed:
    """Has the bucket `tests`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ports = {part: (free_port(), free_port()) for part in ("master", "volume", "filer", "s3")}
        self.port = self.ports["s3"][0]
        self.filer = f"http://127.0.0.1:{self.ports['filer'][0]}/buckets/tests"
        folder.mkdir()
        credentials = [{"accessKey": "dummy", "secretKey": "dummy-secret"}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
        flags += ["-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=64"]
        flags += ["-master.raftHashicorp", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        for part, (port, grpc) in self.ports.items():
            flags += [f"-{part}.port={port}", f"-{part}.port.grpc={grpc}"]
        with open(folder / "log", "wb") as log:
            env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
            self.process = subprocess.Popen(["weed", "server", *flags], cwd=folder, env=env, stdout=log, stderr=log)
        eventually(self.is_ready, 120)

    def is_ready(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            # After its first upload it takes none for about 20 s, while it makes more volumes.
            for name in ("first", "second"):
                self.write(name, b"yes" * 1000)
            socket.create_connection(("127.0.0.1", self.port)).close()
        except OSError:
            return False
        return True

    def objects(self, prefix: str) -> list[str]:
        """The names in one folder of the bucket."""
        listing = urllib.request.Request(f"{self.filer}/{prefix}/?limit=100000", headers={"Accept": "application/json"})
        try:
            entries: Any = json.load(OPENER.open(listing, timeout=30))["Entries"]
        except urllib.error.HTTPError as refusal:
            assert refusal.code == 404
            return []
        return [entry["FullPath"].removeprefix("/buckets/tests/") for entry in entries or []]

    def read(self, name: str) -> bytes:
        return bytes(OPENER.open(f"{self.filer}/{name}", timeout=30).read())

    def delete(self, name: str) -> None:
        OPENER.open(urllib.request.Request(f"{self.filer}/{name}", method="DELETE"), timeout=30)

    def write(self, name: str, content: bytes) -> None:
        OPENER.open(urllib.request.Request(f"{self.filer}/{name}", content, method="PUT"), timeout=30)


@contextlib.contextmanager
def running_postgres(copied: Postgres | None = None) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        postgres = Postgres(Path(folder, "postgres"), copied)
        try:
            yield postgres
        finally:
            postgres.crash()


@contextlib.contextmanager
def running_stores() -> Iterator[tuple[Postgres, Seaweed]]:
    with running_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        seaweed = Seaweed(Path(folder, "seaweed"))
        with seaweed.process:
            try:
                yield postgres, seaweed
            finally:
                seaweed.process.kill()


class Proxy:
    """Stands before a port of this machine."""

    def __init__(self, target: int) -> None:
        self.target = target
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.open: set[socket.socket] = set()
        self.is_down = False
        # The next request that holds these bytes is passed on, and its connection is cut when the answer comes.
        self.lose_answer_to: bytes | None = None
        # The next request that holds these bytes is cut off from its sender, and passed on once `release` is set.
        self.delay: bytes | None = None
        self.release = threading.Event()
        self.faults = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def go_down(self) -> None:
        self.is_down = True
        for end in list(self.open):
            cut(end)

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            try:
                if self.is_down:
                    raise ConnectionRefusedError
                server = socket.create_connection(("127.0.0.1", self.target))
            except OSError:
                client.close()
                continue
            doomed = threading.Event()
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.open.add(end)
            threading.Thread(target=self.requests, args=(client, server, doomed), daemon=True).start()
            threading.Thread(target=self.answers, args=(client, server, doomed), daemon=True).start()

    def requests(self, client: socket.socket, server: socket.socket, doomed: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while data := client.recv(1 << 20):
                if self.lose_answer_to and self.lose_answer_to in data:
                    self.lose_answer_to = None
                    doomed.set()
                elif self.delay and self.delay in data:
                    self.delay = None
                    doomed.set()
                    cut(client)
                    self.release.wait()
                server.sendall(data)
        if not doomed.is_set():
            cut(server)

    def answers(self, client: socket.socket, server: socket.socket, doomed: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while data := server.recv(1 << 20):
                if not doomed.is_set():
                    client.sendall(data)
                # PostgreSQL says that it is ready for the next query only once it has committed.
                elif data.endswith(b"Z\0\0\0\5I"):
                    self.faults += 1
                    break
        for end in (client, server):
            cut(end)
            self.open.discard(end)


def cut(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
