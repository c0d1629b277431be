"""Prints a server's memory with COUNT colonies, each with one landing, all idle.

idle.py FT_BINARY COUNT
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import git, megabytes, serving


def main(binary: str, count: str) -> None:
    with tempfile.TemporaryDirectory() as folder, serving(Path(binary), Path(folder)) as (trial, server):
        work = Path(folder)
        git(work, "init", "--quiet", "--initial-branch=main")
        admin = (work / "data/admin.token").read_text().strip()
        for name in ("a.py", "b.py"):
            (work / name).write_text("import os\n")
            git(work, "add", name)
            git(work, "commit", "--quiet", "--message", "Add a module")
        for number in range(int(count)):
            new = [str(trial.binary), "new", f"c{number}", "--preset", "local"]
            subprocess.run(new, env=trial.environment, check=True, capture_output=True)
            for commit in ("HEAD^", "HEAD"):
                remote = f"{trial.url}/git/c{number}.git".replace("://", f"://a:{admin}@")
                subprocess.run(
                    ["git", "push", remote, f"{commit}:refs/heads/main"], cwd=work, check=True, capture_output=True
                )
        time.sleep(12)
        print(f"With {count} colonies it has {megabytes(server)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
