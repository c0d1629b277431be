"""Times a rename across 212 files while 30 agents hold edits to them, and then lands those edits.

rename.py FT_BINARY
"""

import collections
import sys
import tempfile
import time
from pathlib import Path

from rig import colony, git

BODY = "".join(f"export function f{row}(x: number) {{ return x + {row} }}\n" for row in range(40))


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        git(work, "init", "--quiet", "--initial-branch=main")
        (work / "lib.ts").write_text("export function fetchUser(id: number) { return id }\n")
        for number in range(1000):
            use = "import { fetchUser } from './lib'\nexport const user = fetchUser(1)\n" if number < 211 else ""
            (work / f"f{number}.ts").write_text(f"{use}{BODY}// {number}\n")
        git(work, "add", ".")
        git(work, "commit", "--quiet", "--message=Start")
        edits = []
        for file in (work / f"f{number}.ts" for number in range(30)):
            file.write_text(file.read_text().replace("fetchUser(1)", "fetchUser(1) + fetchUser(2)"))
            edits.append(git(work, "stash", "create") + "^{tree}")
            git(work, "checkout", "--quiet", ".")
        with colony(Path(binary), work, "HEAD", "local") as trial:
            base, start = trial.tip(), time.monotonic()
            files = trial.ft("recipe", "rename", "fetchUser", "loadUser", "--scope", "**")["files"]
            seconds = time.monotonic() - start
            verdicts = collections.Counter(trial.push(trial.commit(tree, base))[0] for tree in edits)
            renamed = git(trial.clone, "grep", "-l", "loadUser(2)", trial.tip()).split()
            print(f"{files} files in {seconds:.2f} s. The edits: {dict(verdicts)}, {len(renamed)} with the new name.")


if __name__ == "__main__":
    main(*sys.argv[1:])
