"""Times a run of `true` after a small change to a tree of 10,000 files, against `git checkout` and the same command.

overhead.py FT_BINARY
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import colony, git


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        git(work, "init", "--quiet", "--initial-branch=main")
        for number in range(10_000):
            (work / f"d{number // 100}").mkdir(exist_ok=True)
            (work / f"d{number // 100}/{number}.txt").write_text(f"{number}\n" * 400)
        git(work, "add", ".")
        git(work, "commit", "--quiet", "--message", "Start")
        with colony(Path(binary), work, "HEAD", "local") as trial:
            trial.configure("tests.command=true")
            token, first = trial.token("al"), trial.tested()["runs"][0]["milliseconds"]
            ours, peer = [], []
            for number in range(50):
                files = [{"path": f"d{number}/new.txt", "content": "new\n"}]
                commit = trial.call(token, "propose", summary=f"Add {number}", files=files)["commit"]
                run = trial.tested()["runs"][0]
                assert (run["commit"], run["result"]) == (commit, "passed")
                ours.append(run["milliseconds"])
                git(work, "fetch", "--quiet", trial.remote, "main")
                started = time.monotonic()
                subprocess.run(f"git checkout --quiet {commit} && true", shell=True, cwd=work, check=True)
                peer.append((time.monotonic() - started) * 1000)
            print(f"first run {first} ms; then median {statistics.median(ours)} ms, at most {max(ours)} ms")
            print(f"git checkout: median {statistics.median(peer):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
