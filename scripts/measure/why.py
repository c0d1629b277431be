"""Times `ft why` on the oldest line of a file with 1,000 landings, against `git blame`.

why.py FT_BINARY
"""

import random
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from rig import colony, git


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work, lines = Path(folder), [f"line {number} is at version 0;\n" for number in range(1000)]
        git(work, "init", "--quiet", "--initial-branch=main")
        git(work, "commit", "--quiet", "--allow-empty", "--message", "Start")
        with colony(Path(binary), work, "HEAD", "local") as trial:
            token = trial.token("al")
            trial.call(token, "propose", summary="Add", files=[{"path": "a.txt", "content": "".join(lines)}])
            for version, at in enumerate(random.Random(1).choices([*range(500), *range(501, 1000)], k=999), 1):
                old, lines[at] = lines[at], f"line {at} is at version {version};\n"
                trial.call(
                    token, "propose", summary="Edit", files=[{"path": "a.txt", "find": old, "replace": lines[at]}]
                )
            git(work, "clone", "--quiet", trial.remote, "clone")
            git(work / "clone", "fetch", "--quiet", "origin", "refs/notes/*:refs/notes/*")
            assert trial.ft("why", "a.txt:501")["note"]["proposalId"] == "p1"

            def best(*command: str) -> float:
                def run() -> None:
                    subprocess.run(command, cwd=work / "clone", env=trial.environment, check=True, capture_output=True)

                return min(timeit.repeat(run, number=1, repeat=5)) * 1000

            print(f"git blame {best('git', 'blame', 'a.txt'):.0f} ms", end=", ")
            print(f"with -L {best('git', 'blame', '-L501,501', 'a.txt'):.0f} ms")
            print(f"ft why {best(str(trial.binary), 'why', 'trial', 'a.txt:501'):.0f} ms", end=", ")
            print(f"offline {best(str(trial.binary), 'why', 'a.txt:501'):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
