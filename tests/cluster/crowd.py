"""Agents that keep landing through whichever nodes there are, and the account of what they were told."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from nodes import FT, Node, Site
from stores import eventually


class Crowd:
    """Each agent repeats a call for as long as its error is retryable. Any other error fails the test."""

    def __init__(self, site: Site, token: str, agents: int = 6) -> None:
        self.site, self.token = site, token
        self.avoided: list[Node] = []
        self.landed: dict[str, str] = {}
        self.increments = 0
        self.errors: list[str] = []
        self.is_done = threading.Event()
        keys = [site.running()[0].tool(token, "join", name=f"a{number}")["resumeKey"] for number in range(agents)]
        self.pool = ThreadPoolExecutor(agents)
        self.work = [self.pool.submit(self.add_files, number, key) for number, key in enumerate(keys[1:])]
        self.work.append(self.pool.submit(self.count, keys[0]))

    def __enter__(self):
        self.see_landings()
        return self

    def __exit__(self, failure, *_):
        self.is_done.set()
        self.has_failed = failure is not None
        for job in self.work:
            job.result()
        if not failure:
            self.check()

    has_failed = False

    def call(self, tool: str, **arguments):
        while not self.has_failed:
            node = random.choice([node for node in self.site.nodes if node not in self.avoided])
            answer = node.tool(self.token, tool, **arguments)
            if "error" not in answer:
                return answer
            assert answer["error"]["retryable"], answer
            self.errors.append(answer["error"]["message"])
            time.sleep(0.05)
        return {"status": "landed", "commit": "", "files": [{"content": "0"}]}

    def land(self, key: str, path: str, content: str) -> str:
        files = [{"path": path, "content": content}]
        verdict = self.call("propose", resumeKey=key, summary=f"Write {path}", files=files, wait=45)
        assert verdict["status"] == "landed", verdict
        return verdict["commit"]

    def add_files(self, number: int, key: str) -> None:
        while not self.is_done.is_set():
            path = f"a{number}/{random.getrandbits(48):x}.txt"
            self.landed[path] = self.land(key, path, f"{path}\n" * 40)
            time.sleep(0.02)

    def count(self, key: str) -> None:
        """An increment that landed twice, or was lost, would show."""
        while not self.is_done.is_set():
            found = int(self.call("read", resumeKey=key, path="counter.txt")["files"][0]["content"] or 0)
            assert found == self.increments or self.has_failed
            self.landed[f"count {found}"] = self.land(key, "counter.txt", f"{found + 1}\n")
            self.increments += 1

    def see_landings(self, count: int = 30) -> None:
        enough = len(self.landed) + count
        eventually(lambda: len(self.landed) >= enough or any(job.done() and job.result() for job in self.work))

    def check(self) -> None:
        """On every node trunk is one line, of the seed and each acknowledged landing once, all sealed and signed."""
        site, histories = self.site, set()
        for node in site.running():
            clone = node.clone()
            site.run("git", "fsck", "--strict", cwd=clone)
            site.run("git", "fetch", "--quiet", "origin", "refs/notes/*:refs/notes/*", cwd=clone)
            (site.home / "signers").write_bytes(node.request("/.well-known/firetrident-allowed-signers")[1])
            site.run(FT, "verify", "--repo", clone, "--signers", "signers")
            histories.add(tuple(site.run("git", "rev-list", "HEAD", cwd=clone).split()))
            assert (site.home / clone / "counter.txt").read_text() == f"{self.increments}\n"
        (history,) = histories
        assert sorted(history[:-1]) == sorted(self.landed.values())
