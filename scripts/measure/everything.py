"""Times each command, tool, route and page on a colony that soak.py has left in FOLDER, after timing its start.
Prints the median of three in milliseconds, slowest first.

everything.py FT_BINARY FOLDER
"""

import itertools
import json
import statistics
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pages import PAGES
from rig import git, megabytes, serving

FILE = "src/p0/m0/f1.ts"
COMMANDS = f"""status trial; policy trial; policy trial --set field.crowd=9; pause trial; resume trial; spend-cap trial
intent add trial Do-N --footprint {FILE} --force; intent show trial i1; intent list trial --status open; intent list trial
review trial; immune trial; lesson list trial; rule list trial; module list trial; tests trial; code trial
impact trial {FILE}; why trial {FILE}:4; token create trial --name tN --role agent; token list trial; key list trial
colony list; connect trial; open trial --print; rule add trial --from src/**/*.ts --max-lines 9N --why short
recipe trial rename size length --scope src/p0/m0/** --dry-run"""
SLOW_COMMANDS = "verify trial; backup N.tar; colony repack trial"
TOOLS: dict[str, object] = {
    "join": {},
    "sense": {},
    "take": {},
    "checkout": {},
    "read": {"path": FILE},
    "list": {},
    "search": {"query": "size = 1N;"},
    "impact": {"path": FILE},
    "why": {"path": FILE, "line": 4},
    "release": {},
    "declare": {"title": "Declare N", "force": True},
    "propose": {"summary": "Add", "files": [{"path": "src/p0/m0/nN.ts", "content": "export {};\n"}]},
    "inbox": {},
}
ROUTES = "/decides /metrics /intents /intents?status=done /intents/i1/spend /skill"


def main(binary: str, folder: str) -> None:
    started, times, numbers = time.monotonic(), {}, itertools.count(time.time_ns() // 10**9 % 10**6 * 100)
    with serving(Path(binary), Path(folder)) as (trial, server):
        status = trial.ft("status")
        print(f"{status['landed']} landings: it answers {time.monotonic() - started:.2f} s after its start")
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        browser.open(trial.ft("open")["url"])
        admin, token = Path(folder, "data/admin.token").read_text().strip(), trial.token(f"t{next(numbers)}")
        remote = f"{trial.url}/git/trial.git".replace("://", f"://t:{token}@")

        def fresh(text: str) -> str:
            return text.replace("N", str(next(numbers)))

        def command(words: str) -> None:
            subprocess.run(
                [trial.binary, *fresh(words).split()],
                cwd=folder,
                env=trial.environment,
                check=True,
                capture_output=True,
            )

        def fetch(path: str, bearer: str, body: object = None) -> None:
            headers = {"Authorization": f"Bearer {bearer}", "Content-Type": "application/json"}
            data = None if body is None else fresh(json.dumps(body)).encode()
            assert b'"isError":true' not in browser.open(urllib.request.Request(trial.url + path, data, headers)).read()

        def measure(name: str, work: Callable[[], object], runs: int = 3) -> None:
            def once() -> float:
                start = time.monotonic()
                work()
                return time.monotonic() - start

            try:
                times[name] = statistics.median(once() for _ in range(runs))
            except (subprocess.CalledProcessError, urllib.error.HTTPError, AssertionError) as failure:
                print(f"FAILED: {name}: {getattr(failure, 'stderr', failure)}")

        for words in COMMANDS.replace("\n", ";").split(";"):
            measure(f"ft {words.strip()}", partial(command, words))
        for tool, arguments in TOOLS.items():
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
            measure(f"MCP {tool}", partial(fetch, "/mcp", token, call))
        for route in ROUTES.split():
            measure(f"GET {route}", partial(fetch, f"/api/colonies/trial{route}", admin))
        for page in ["", *PAGES.replace("d7/1/1-1.txt", FILE).replace("p50000", "p100").split()]:
            measure(f"page {page}", partial(fetch, f"/colonies/trial{page}", ""))
        measure("git ls-remote", lambda: git(Path(folder), "ls-remote", remote))
        measure(
            "git clone --depth=1 --bare",
            lambda: git(Path(folder), "clone", "-q", "--depth=1", "--bare", remote, fresh("N.git")),
        )
        for words in SLOW_COMMANDS.split(";"):
            measure(f"ft {words.strip()}", partial(command, words), 1)
        print("\n".join(f"{1000 * times[name]:9.1f}  {name}" for name in sorted(times, key=lambda name: -times[name])))
        print(f"The server has {megabytes(server)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
