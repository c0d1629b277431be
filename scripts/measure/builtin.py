"""Has 20 built-in agents give every relative import under src/ its extension. Their model is a script on loopback.

builtin.py FT_BINARY CLONE_OF_HONO [KEY=VALUE]...
"""

import json
import os
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rig import colony, git

SPECIFIER = re.compile(r"""((?:from|module|import|import\(|require\() ?['"])(\.{1,2}(?:/[^'"]*)?)(['"])""")


def respelled(root: Path, path: str, text: str) -> str:
    def respell(found: re.Match[str]) -> str:
        target = (root / path).parent / found[2]
        is_file = any(target.with_name(target.name + end).is_file() for end in (".ts", ".tsx", ".d.ts"))
        if is_file and not found[2].endswith((".", "/")):
            return f"{found[1]}{found[2]}.js{found[3]}"
        return f"{found[1]}{found[2].rstrip('/')}/index.js{found[3]}" if target.is_dir() else found[0]

    lines = text.splitlines(keepends=True)
    return "".join(line if line.lstrip().startswith(("*", "//")) else SPECIFIER.sub(respell, line) for line in lines)


def main(binary: str, repository: str, *settings: str) -> None:
    root, thinking = Path(repository), list[float]()

    class Model(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            started = time.thread_time()
            brief = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][1]["content"]
            path = re.findall(r"^=== (\S+)$", brief, flags=re.MULTILINE)[0]
            old = (root / path).read_bytes().decode()
            new = respelled(root, path, old)
            kept = len(os.path.commonprefix([old[::-1], new[::-1]]))
            edit = {"path": path, "find": old[: len(old) - kept + 1], "replace": new[: len(new) - kept + 1]}
            calls = [
                {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
                for name, arguments in (("replace", edit), ("propose", {"summary": f"Give extensions in {path}"}))
            ]
            usage = {"prompt_tokens": len(brief), "completion_tokens": 100}
            body = json.dumps({"choices": [{"message": {"tool_calls": calls}}], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            thinking.append(time.thread_time() - started)

        def log_message(self, format: str, *args: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        model = f"provider = 'openai'\nmodel = 'script'\nurl = 'http://127.0.0.1:{server.server_port}'\n"
        model = f"[models.script]\n{model}input_usd = 0\noutput_usd = 0\n"
        with colony(Path(binary), root, git(root, "rev-parse", "HEAD"), "central", settings=model) as trial:
            trial.configure("agents.model=script", *settings)
            files = trial.ft("rule add", "--from", "src/**", "--require-extension", ".js")["violations"]
            started = time.monotonic()
            summary = trial.ft("run", "--agent", "builtin", "-n", "20")
            seconds, left = time.monotonic() - started, trial.ft("rule list")[0]["violations"]
            changed = git(trial.clone, "diff", "--shortstat", git(root, "rev-parse", "HEAD"), trial.tip())
            print(f"{files} files to {left} in {seconds:.2f} s, with {sum(thinking):.2f} s of CPU in the model")
            print(changed, summary, trial.ft("status")["confirmedBy"])
            for left in trial.ft("intent list"):
                if left["status"] != "done":
                    print(left["title"], left["status"], left.get("report", ""))


if __name__ == "__main__":
    main(*sys.argv[1:])
