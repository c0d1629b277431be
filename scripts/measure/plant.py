"""Plants breaks in a checkout, keeps those that its compiler confirms, and pushes each alone.

    plant.py FT_BINARY CHECKOUT GLOB CHECK_COMMAND [COUNT] [SEED]

A break renames, hides, or changes the number of parameters of, one top-level declaration in a file
that matches GLOB, or deletes such a file. The choice is seeded, and knows nothing of the server's
analysis. Confirmed breaks are kept under refs/planted/ in the checkout, so a second run is quick.
"""

import collections
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from rig import colony, git

# For each language: what comes before a top-level name, and a parameter to add.
LANGUAGES = {
    ".ts": (r"export (?:async )?(?:function|const|class|interface|type|enum) ", "planted: number"),
    ".py": (r"(?:async def|def|class) ", "planted: int"),
    ".rs": (r"(?:pub(?:\(\w+\))? )?(?:fn|struct|enum|trait|type|const|static) ", "planted: u8"),
    ".go": (r"(?:func|type|var|const) ", "planted int"),
}


def breaks(file: Path) -> Iterator[tuple[str, str, str | None]]:
    """Each as its kind, the name, and the file's new text."""
    text, (opening, parameter) = file.read_text(), LANGUAGES[file.suffix]
    yield "delete", "", None
    for found in re.finditer(
        rf"^{opening}(\w+)(?:(?: = (?:async )?)?(?:<[^()]*>)?(\()([^()]*)\))?", text, re.MULTILINE
    ):
        # Overloads go with the declaration.
        yield "rename", found[1], re.sub(rf"^{opening}{found[1]}\b", r"\g<0>Gone", text, flags=re.MULTILINE)
        if visibility := re.match(r"export |pub\S* ", found[0]):
            yield "hide", found[1], text[: found.start()] + text[found.start() + visibility.end() :]
        if found[2] and not re.search(r"\b(class|struct|type) ", found[0][: found.start(1) - found.start()]):
            yield "add a parameter", found[1], f"{text[: found.end(2)]}{parameter}, {text[found.end(2) :]}"
            if found[3].strip() and not re.search(r"[<\[{/#]", found[3]):
                kept = ",".join(found[3].strip().rstrip(",").split(",")[:-1])
                yield "drop a parameter", found[1], text[: found.start(3)] + kept + text[found.end(3) :]


def plant(checkout: Path, glob: str, check: str, count: int, seed: int) -> None:
    def faults() -> int:
        ran = subprocess.run(check, shell=True, cwd=checkout, check=False, capture_output=True, text=True)
        return ran.returncode and len((ran.stdout + ran.stderr).splitlines())

    files = [
        checkout / name
        for name in git(checkout, "ls-files", f":(glob){glob}").splitlines()
        if not re.search(r"[._]test\.", name)
    ]
    candidates = [(file, *planted) for file in files for planted in breaks(file)]
    random.Random(seed).shuffle(candidates)
    baseline, confirmed = faults(), 0
    for file, kind, name, text in candidates:
        original = file.read_bytes()
        file.unlink() if text is None else file.write_text(text)
        if faults() > baseline:
            tree = git(checkout, "stash", "create") + "^{tree}"
            commit = git(
                checkout, "commit-tree", tree, "-p", "HEAD", "-m", f"{kind}: {file.relative_to(checkout)} {name}"
            )
            git(checkout, "update-ref", f"refs/planted/{(confirmed := confirmed + 1)}", commit)
        file.write_bytes(original)
        if confirmed == count:
            break


def main(binary: str, folder: str, glob: str, check: str, count: str = "100", seed: str = "1") -> None:
    checkout = Path(folder)
    if not git(checkout, "for-each-ref", "refs/planted/"):
        plant(checkout, glob, check, int(count), int(seed))
    tally: collections.Counter[str] = collections.Counter()
    # Under this preset what is not returned waits, so trunk stays as it is.
    with colony(Path(binary), checkout, "HEAD", "central") as trial:
        for line in git(checkout, "for-each-ref", "--format=%(objectname) %(subject)", "refs/planted/").splitlines():
            commit, subject = line.split(" ", 1)
            status, reason = trial.push(commit)
            tally[f"returned {reason.split(':')[0]}" if status == "returned" else "missed"] += 1
            if status != "returned":
                print("missed", subject)
    print(dict(tally))


if __name__ == "__main__":
    main(*sys.argv[1:])
