"""Landings through the gate with a 2 s suite: of one agent, which is a serial queue, and of 50.

gate.py FT_BINARY SECONDS
"""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import Colony, colony, git


def work(trial: Colony, name: str, bad_share: float, end: float) -> int:
    """How many changes this agent has landed by `end`."""
    token, chance, landed = trial.token(name), random.Random(name), 0
    while time.monotonic() < end:
        is_bad = chance.random() < bad_share
        files = [{"path": f"{'bad' if is_bad else name}/{chance.random()}", "content": "x\n"}]
        verdict = trial.call(token, "propose", summary="Add a file", files=files, wait=45)
        while verdict["status"] == "pending":
            verdict = trial.call(token, "inbox", proposalId=verdict["proposalId"], wait=45)
        assert verdict["status"] == ("returned" if is_bad else "landed"), verdict
        landed += not is_bad and time.monotonic() < end
    return landed


def rate(binary: Path, agents: int, bad_share: float, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        git(Path(folder), "init", "--quiet", "--initial-branch=main")
        git(Path(folder), "commit", "--quiet", "--allow-empty", "--message", "Start")
        with colony(binary, Path(folder), "HEAD", "local") as trial, ThreadPoolExecutor(agents) as pool:
            trial.configure("tests.command=sleep 2; ! test -e bad", "tests.gate=true")
            trial.tested()
            end = time.monotonic() + seconds
            return sum(pool.map(lambda number: work(trial, f"a{number}", bad_share, end), range(agents))) / seconds


def main(binary: str, seconds: str) -> None:
    with ThreadPoolExecutor() as pool:
        loads = [(1, 0.0), (50, 0.0), (50, 0.05)]
        serial, clean, mixed = pool.map(lambda load: rate(Path(binary), load[0], load[1], float(seconds)), loads)
    print(f"serial: {serial:.2f} a second")
    print(f"50 agents: {clean:.2f}, {clean / serial:.1f}x; with 5% bad: {mixed:.2f}, {mixed / serial:.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
