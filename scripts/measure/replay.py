"""Pushes a repository's last commits through a server, and prints those that come back.

    replay.py FT_BINARY REPOSITORY [COUNT] [AGENTS]

With several agents, each commit is first moved back onto trunk as it stood AGENTS - 1 landings earlier.
One that edits the very lines of those landings cannot be, and is counted apart.
"""

import collections
import subprocess
import sys
from pathlib import Path

from rig import colony, git


def main(binary: str, repository: str, count: str = "300", agents: str = "1") -> None:
    commits = git(Path(repository), "rev-list", "--first-parent", "--reverse", f"--max-count={count}", "HEAD").split()
    tally: collections.Counter[str] = collections.Counter()
    with colony(Path(binary), Path(repository), f"{commits[0]}~", "local") as trial:
        tips = [trial.tip()]
        for commit in commits:
            base = tips[max(0, len(tips) - int(agents))]
            try:
                tree = git(trial.clone, "merge-tree", "--write-tree", f"--merge-base={commit}~", base, commit)
            except subprocess.CalledProcessError:
                tally["edits the same lines"] += 1
            else:
                status, reason = trial.push(trial.commit(tree, base))
                tally[f"returned {reason.split(':')[0]}" if status == "returned" else "accepted"] += 1
                if status == "returned":
                    print(commit[:10], reason[:300])
            trial.force(f"{commit}^{{tree}}")
            tips.append(trial.tip())
        print(dict(tally), {key: value for key, value in trial.ft("code").items() if key != "gaps"})


if __name__ == "__main__":
    main(*sys.argv[1:])
