"""Has a real model be both reflex and second opinion for the vaccination's cases. It shows the protocol, not its judgement.

real_model.py FT_BINARY URL

URL is the root of an OpenAI-compatible API, such as http://127.0.0.1:8080/v1 for `llama-server`.
"""

import sys
import tempfile
from pathlib import Path

from rig import colony, git


def main(binary: str, url: str) -> None:
    settings = (
        f"[models.real]\nprovider='openai'\nurl='{url}'\nmodel='real'\ninput_usd=1\noutput_usd=1\noutput_tokens=300\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        git(Path(folder), "init", "--quiet", "--initial-branch=main")
        git(Path(folder), "commit", "--quiet", "--allow-empty", "--message", "Start")
        with colony(Path(binary), Path(folder), "HEAD", "central", settings=settings) as trial:
            trial.configure("review.reflex_model=real", "review.second_opinion_models=real")
            files = [{"path": "a.py", "content": "def double(x):\n    return 2 * x\n"}]
            print(trial.call(trial.token("al"), "propose", summary="Add double", files=files))
            print(trial.ft("immune")["detectors"])
            for case, shot in trial.ft("vaccinate").items():
                print(case, shot["status"], shot["why"])
            print(bills := trial.ft("spend-cap")["spend"]["byLayer"])
            assert bills["reflex"]["inputTokens"] > 0


if __name__ == "__main__":
    main(*sys.argv[1:])
