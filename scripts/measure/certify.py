"""Certifies a real project, and then plants a break among 100 landings for the bisect to find.

certify.py FT_BINARY REPOSITORY PATH OLD NEW KEY=VALUE...

The break replaces OLD with NEW in PATH. The keys are the colony's test settings.
"""

import random
import sys
from pathlib import Path
from typing import Any

from rig import colony


def show(run: Any) -> None:
    print(f"{run['kind']} {run['result']} in {run['milliseconds'] / 1000:.1f} s: {run['summary']}", flush=True)


def main(binary: str, repository: str, path: str, old: str, new: str, *settings: str) -> None:
    with colony(Path(binary), Path(repository), "HEAD", "local") as trial:
        trial.configure(*settings, "tests.quick_seconds=0")
        show(first := trial.tested()["runs"][0])
        if first["result"] != "passed":
            sys.exit(trial.ft("tests", "--log", first["id"])["log"][-6000:])

        # They all land in one cycle, so that no run comes between them.
        trial.ft("pause")
        place, proposals = random.randrange(100), []
        for number in range(100):
            file = (
                {"path": path, "find": old, "replace": new}
                if number == place
                else {"path": f"{number}.txt", "content": "x"}
            )
            verdict = trial.call(trial.token(f"a{number}"), "propose", summary=f"Change {number}", files=[file], wait=0)
            proposals.append(verdict["proposalId"])
        trial.ft("resume")
        view = trial.tested()
        for run in reversed(view["runs"][:-1]):
            show(run)
        steps = sum(run["kind"] == "bisect" for run in view["runs"])
        print(f"planted {proposals[place]}, found {view['firstBad']['proposalId']} in {steps} steps")

        trial.ft("revert", proposals[place])
        show((view := trial.tested())["runs"][0])
        assert view["certified"] == trial.tip()


if __name__ == "__main__":
    main(*sys.argv[1:])
