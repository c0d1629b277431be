"""Times every page of a colony with 100,000 landings and 5,000 agents: at rest, and while they all land as fast as they can.
Then gives the landing rate with and without twenty browsers that follow its overview.

pages.py FT_BINARY
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import Colony, Line, colony, git

PAGES = (
    "/review /map /map?at=50 /intents /intents?status=done /intents/i1 /agents /landings /landings/p50000 /code "
    "/code?path=d7/1/1-1.txt&line=1 /tests /rules /lessons /policy /access /connect"
)


async def land(trial: Colony, tokens: list[str], run: str, is_over: Callable[[int], bool]) -> float:
    """Each agent adds files on a connection of its own. Returns the landings a second."""
    count, started = 0, time.monotonic()

    async def agent(number: int, token: str) -> None:
        nonlocal count
        line = await Line.open(trial.url, token)
        for turn in range(sys.maxsize):
            if is_over(count):
                break
            path = f"{run}{number % 50}/{number // 50}/{number // 50}-{turn}.txt"
            verdict = await line.call("propose", summary="Add", files=[{"path": path, "content": f"{number} {turn}\n"}])
            assert verdict["status"] == "landed", verdict
            count += 1
        line.writer.close()

    await asyncio.gather(*(agent(number, token) for number, token in enumerate(tokens)))
    return count / (time.monotonic() - started)


def for_seconds(trial: Colony, tokens: list[str], run: str, seconds: int) -> float:
    end = time.monotonic() + seconds
    return asyncio.run(land(trial, tokens, run, lambda _: time.monotonic() > end))


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        git(Path(folder), "init", "--quiet", "--initial-branch=main")
        git(Path(folder), "commit", "--quiet", "--allow-empty", "--message", "Start")
        with colony(Path(binary), Path(folder), "HEAD", "local") as trial, ThreadPoolExecutor(21) as threads:
            admin = Path(trial.environment["FT_DATA"], "admin.token").read_text().strip()
            tokens = [trial.call(admin, "tokens", name=f"a{number}", role="agent")["token"] for number in range(5000)]
            trial.call(
                admin,
                "intents",
                force=True,
                intents=[{"title": f"Do {n}", "footprint": [f"d{n % 50}/x{n}"]} for n in range(5000)],
            )
            asyncio.run(land(trial, tokens, "d", lambda count: count >= 100_000))
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
            browser.open(trial.ft("open")["url"])
            root, jar = f"{trial.url}/colonies/trial", f"{folder}/cookies"
            curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--output", "/dev/null", "--cookie", jar]
            subprocess.run([*curl, "--cookie-jar", jar, trial.ft("open")["url"]], check=True)

            def survey(when: str) -> None:
                def seconds(page: str) -> float:
                    return float(subprocess.check_output([*curl, "--write-out", "%{time_total}", root + page]))

                times = {page: statistics.median(seconds(page) for _ in range(5)) for page in ["", *PAGES.split()]}
                print(when, ", ".join(f"{page or '/'} {1000 * times[page]:.0f}" for page in times), "(ms)")

            def follow(end: float) -> None:
                with browser.open(f"{root}/live") as events:
                    while time.monotonic() < end:
                        if events.readline().startswith(b"data"):
                            browser.open(root).read()

            survey("At rest:")
            surveyed = threads.submit(survey, "Under load:")
            print(f"{asyncio.run(land(trial, tokens, 'e', lambda _: surveyed.done())):.0f} landings a second meanwhile")
            surveyed.result()
            rates: dict[int, list[float]] = {0: [], 20: []}
            for turn, browsers in enumerate([0, 20, 20, 0, 0, 20, 20, 0]):
                following = [threads.submit(follow, time.monotonic() + 3.5) for _ in range(browsers)]
                rates[browsers].append(for_seconds(trial, tokens[:200], f"f/{turn}/", 5))
                for it in following:
                    it.result()
            print(
                {browsers: round(statistics.mean(rate)) for browsers, rate in rates.items()},
                "landings a second, by browsers",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
