"""Times how long 20 launched agents take to be at work, and one call of the hook.

launch.py FT_BINARY CLONE_OF_HONO
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from rig import colony, git


def main(binary: str, repository: str) -> None:
    root = Path(repository)
    with colony(Path(binary), root, git(root, "rev-parse", "HEAD"), "local") as trial:
        home = Path(trial.environment["HOME"])
        for number in range(20):
            trial.ft("intent add", f"Add file {number}", "--footprint", f"i{number + 1}.txt", "--force")
        started = time.time()
        wait = "until [ $(ls ~/ready.* | wc -l) = 20 ]; do sleep 0.5; done"
        summary = trial.ft("run", "-n", "20", "--command", f"touch $FT_INTENT.txt ~/ready.$FT_INTENT; {wait}")
        ready = max(mark.stat().st_mtime for mark in home.glob("ready.*")) - started
        print(f"20 agents at work after {ready:.2f} s, and done after {time.time() - started:.2f} s: {summary}")

        git(home, "clone", "--quiet", trial.remote, "clone")
        payload = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {"file_path": "README.md"}}
        times = []
        for _ in range(200):
            started = time.perf_counter()
            subprocess.run([trial.binary, "hook"], input=json.dumps(payload).encode(), cwd=home / "clone", check=True)
            times.append(1000 * (time.perf_counter() - started))
        print(f"ft hook: median {statistics.median(times):.1f} ms, p99 {sorted(times)[197]:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
