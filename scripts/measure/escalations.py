"""Replays a repository's last commits under the `local` preset, each at its own time, and lists those that wait for a person.

escalations.py FT_BINARY REPOSITORY COMMITS LIBFAKETIME
"""

import collections
import sys
import tempfile
from pathlib import Path

from rig import colony, git


def main(binary: str, repository: str, count: str, library: str) -> None:
    commits = git(
        Path(repository), "log", "--first-parent", "--reverse", f"-{count}", "--format=%H %ct %ae"
    ).splitlines()
    with tempfile.NamedTemporaryFile() as clock:
        Path(clock.name).write_text(commits[0].split()[1])
        faked = {"LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": clock.name, "FAKETIME_FMT": "%s"}
        faked |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
        with colony(Path(binary), Path(repository), f"{commits[0].split()[0]}^", "local", faked) as trial:
            trial.configure("review.enabled=true")
            causes: collections.Counter[str] = collections.Counter()
            for number, line in enumerate(commits):
                commit, time, _ = line.split()
                Path(clock.name).write_text(time)
                # Each is another agent's, so that any may have a goal conflict with any other.
                trial.remote = f"http://agent:{trial.token(f'a{number}')}@{trial.remote.partition('@')[2]}"
                status, reason = trial.push(trial.commit(f"{commit}^{{tree}}", trial.tip()))
                if status == "waiting":
                    (item,) = trial.ft("review")
                    causes[item["cause"]] += 1
                    print(commit[:8], item["cause"], reason)
                    status = trial.ft("review", "--approve", item["proposalId"])["status"]
                assert status in ("landed", "closed"), (commit, status, reason)
            print(f"{causes.total()} of {len(commits)} waited: {dict(causes)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
