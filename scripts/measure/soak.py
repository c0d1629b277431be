"""Makes a colony of FILES TypeScript files in FOLDER, has 200 agents make LANDINGS edits to it in MINUTES, and kills the server.
Prints its memory as that goes on. One edit in ten has an intent, a take and a read.

soak.py FT_BINARY FOLDER FILES LANDINGS MINUTES
"""

import asyncio
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from rig import Colony, Line, git, megabytes, serving

AGENTS = 200


def path_of(number: int) -> str:
    return f"src/p{number // 5000}/m{number // 250 % 20}/f{number % 250}.ts"


def write_project(folder: Path, files: int) -> None:
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "source.git")
    stream = ["commit refs/heads/main\ncommitter Agent <agent@example.test> 0 +0000\ndata 5\nStart\n"]
    for number in range(files):
        text = f'import {{ size as other }} from "./f{number % 250 // 2}";\n' * (number % 250 > 0)
        text += f"export const size = {number};\nexport function version() {{\n  return 0;\n}}\n"
        stream.append(f"M 100644 inline {path_of(number)}\ndata {len(text)}\n{text}\n")
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=folder / "source.git", input="".join(stream).encode(), check=True
    )


async def work(trial: Colony, server: subprocess.Popen[str], files: int, landings: int, seconds: float) -> None:
    verdicts: Counter[str] = Counter()
    admin = Path(trial.environment["FT_DATA"], "admin.token").read_text().strip()
    tokens = [trial.call(admin, "tokens", name=f"a{number}", role="owner")["token"] for number in range(AGENTS)]
    started, turns = time.monotonic(), landings // AGENTS

    async def agent(number: int) -> None:
        line, own = (
            await Line.open(trial.url, tokens[number]),
            range(number * files // AGENTS, (number + 1) * files // AGENTS),
        )
        versions: Counter[str] = Counter()
        for turn in range(turns):
            await asyncio.sleep(started + turn * seconds / turns - time.monotonic())
            path = path_of(own[turn % len(own)])
            if turn % 10 == number % 10:
                [added] = await line.call(
                    "intents", intents=[{"title": f"Raise {path}", "footprint": [path]}], force=True
                )
                await line.call("take", intentId=added["id"])
                await line.call("read", path=path)
            edit = {"path": path, "find": f"return {versions[path]};", "replace": f"return {versions[path] + 1};"}
            status = (await line.call("propose", summary="Raise a version", files=[edit])).get("status", "refused")
            verdicts[status] += 1
            versions[path] += status == "landed"

    agents = asyncio.gather(*map(agent, range(AGENTS)))
    while not agents.done():
        await asyncio.wait([agents], timeout=max(seconds / 15, 1))
        print(f"{(time.monotonic() - started) / 60:.0f} min: {dict(verdicts)}, {megabytes(server)}", flush=True)
    await agents


def main(binary: str, folder: str, files: str, landings: str, minutes: str) -> None:
    Path(folder).mkdir()
    write_project(Path(folder), int(files))
    with serving(Path(binary), Path(folder)) as (trial, server):
        trial.ft("import", f"{folder}/source.git", "--preset", "local")
        trial.configure("agents.calls_per_second=0", "review.enabled=false")
        asyncio.run(work(trial, server, int(files), int(landings), 60 * float(minutes)))
        server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
