"""A stand-in for GitHub: stock `git http-backend`, and the part of the REST API that syncing calls.

Every request and reply is checked against GitHub's published OpenAPI description.
"""

import base64
import json
import re
import subprocess
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from openapi_schema_validator import OAS30Validator

from conftest import Host

Json = dict[str, Any]
Reply = tuple[int, dict[str, str], bytes]
REPOSITORY = "/repos/acme/shop/"
PAGE = 2


@cache
def description() -> Json:
    path = Path(__file__).parent / "node_modules/@octokit/openapi/generated/api.github.com.json"
    return json.loads(path.read_text(), object_hook=with_null_listed)


def with_null_listed(node: Json) -> Json:
    """The description leaves null out of its nullable enumerations."""
    return node | {"enum": [*node["enum"], None]} if node.get("nullable") is True and "enum" in node else node


def resolved(node: Json) -> Json:
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return description()["components"][kind][name]


def check(schema: Json, value: object) -> None:
    OAS30Validator(schema | {"components": description()["components"]}).validate(value)


def completed(schema: Json, value: Any = None) -> Any:
    """`value`, with the plainest of everything else that `schema` requires. It may have no field that is not there."""
    schema = resolved(schema)
    if "allOf" in schema:
        return completed(schema["allOf"][0], value)
    if "oneOf" in schema and value is not None:
        return value
    if value is None and schema.get("nullable"):
        return None
    if schema.get("type") == "array":
        return [completed(schema["items"], item) for item in value or []]
    if "properties" in schema:
        names = {*schema.get("required", []), *(value or {})}
        return {name: completed(schema["properties"][name], (value or {}).get(name)) for name in names}
    plainest = {"string": "", "integer": 0, "number": 0, "boolean": False}.get(schema.get("type", ""), {})
    return schema.get("enum", [plainest])[0] if value is None else value


class GitHub:
    def __init__(self, host: Host) -> None:
        self.host, self.token = host, "dummy-upstream-token"
        self.pulls: list[Json] = []
        self.issues: list[Json] = []
        self.comments: list[tuple[int, str]] = []
        self.checks: dict[str, list[Json]] = {}
        # Answers for the API's next requests, in place of the right ones.
        self.faults: list[Reply] = []
        self.mistakes: list[Exception] = []
        self.pushes = self.calls = self.clock = 0
        self.lock = threading.RLock()
        host.run("git", "init", "--quiet", "--bare", "--initial-branch=main", "hub/acme/shop.git")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), handler_for(self))
        self.root = f"http://127.0.0.1:{self.server.server_port}"
        self.url = f"{self.root}/acme/shop.git"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def git(self, *words: str) -> str:
        return self.host.run("git", *words, cwd="hub/acme/shop.git")

    def now(self) -> str:
        self.clock += 1
        return f"2027-01-01T00:{self.clock // 60:02}:{self.clock % 60:02}Z"

    def open_issue(self, title: str, body: str, label: str) -> Json:
        number = 100 + len(self.issues)
        issue = {"number": number, "html_url": f"{self.root}/issues/{number}", "title": title, "body": body}
        issue |= {"state": "open", "labels": [{"name": label}], "user": {"login": "visitor"}, "updated_at": self.now()}
        self.issues.append(issue)
        return issue

    def merge(self, branch: str, style: str) -> bool:
        """As a person does with one of the three buttons. Says whether it merged cleanly."""
        head = self.git("rev-parse", branch)
        commands = {
            "merge": [f"merge --no-ff --no-edit {head}"],
            "squash": [f"merge --squash {head}", "commit --allow-empty --message Squashed"],
            "rebase": [f"reset --hard {head}", "rebase --force-rebase origin/main"],
        }
        for command in ("fetch --quiet", "reset --hard origin/main"):
            self.host.run("git", *command.split(), cwd="person")
        if any(self.host.attempt("git", *command.split(), cwd="person").returncode for command in commands[style]):
            self.host.attempt("git", "rebase", "--abort", cwd="person")
            return False
        self.host.run("git", "push", "--quiet", "origin", "HEAD:main", cwd="person")
        for pull in self.pulls:
            if pull["head"]["ref"] == branch and pull["state"] == "open":
                pull |= {"state": "closed", "merged_at": self.now(), "merge_commit_sha": self.git("rev-parse", "main")}
                pull["head"]["sha"] = head
        return True

    def serve_git(self, request: BaseHTTPRequestHandler, body: bytes) -> Reply:
        if (
            request.headers["Authorization"]
            != "Basic " + base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        ):
            return 401, {"WWW-Authenticate": "Basic"}, b""
        url = urlsplit(request.path)
        self.pushes += url.path.endswith("/git-receive-pack")
        env = self.host.env | {
            "GIT_PROJECT_ROOT": str(self.host.home / "hub"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "colony",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True, check=False).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, content

    def serve_api(self, request: BaseHTTPRequestHandler, body: bytes) -> Reply:
        self.calls += 1
        if self.faults:
            return self.faults.pop(0)
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {}, b'{"message": "Bad credentials"}'
        url = urlsplit(request.path)
        path, query = url.path.removeprefix("/api" + REPOSITORY), dict(parse_qsl(url.query))
        [operation] = [
            methods[request.command.lower()]
            for template, methods in description()["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), REPOSITORY + path)
        ]
        parameters = {it["name"]: it["schema"] for it in map(resolved, operation["parameters"])}
        for name, value in query.items():
            check(parameters[name], int(value) if value.isdigit() else value)
        sent = json.loads(body or "{}")
        if body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            check(schema | {"additionalProperties": False}, sent)
        answer, headers = self.answer(request.command, path.split("/"), query, sent), {}
        if request.command == "GET":
            items = answer if isinstance(answer, list) else answer.get("check_runs", answer.get("statuses"))
            end = int(query["page"]) * PAGE
            headers = {"Link": f'<{self.root}/next>; rel="next"'} if len(items) > end else {}
            items[:] = items[end - PAGE : end]
        status = min(operation["responses"])
        schema = operation["responses"][status]["content"]["application/json"]["schema"]
        answer = completed(schema, answer)
        check(schema, answer)
        return int(status), headers, json.dumps(answer).encode()

    def answer(self, method: str, path: list[str], query: dict[str, str], sent: Json) -> Any:
        match method, path:
            case "GET", ["pulls"]:
                return [pull for pull in self.pulls if f"acme:{pull['head']['ref']}" == query["head"]]
            case "POST", ["pulls"]:
                assert all(pull["head"]["ref"] != sent["head"] for pull in self.pulls)
                number, head = len(self.pulls) + 1, {"ref": sent["head"], "sha": self.git("rev-parse", sent["head"])}
                pull = {"number": number, "html_url": f"{self.root}/pull/{number}", "state": "open"}
                self.pulls.append(sent | pull | {"head": head, "base": {"ref": sent["base"]}})
                return self.pulls[-1]
            case "PATCH", ["pulls", pull_number]:
                self.pulls[int(pull_number) - 1] |= sent
                return self.pulls[int(pull_number) - 1]
            case "GET", ["issues"]:
                return [
                    issue
                    for issue in sorted(self.issues, key=lambda issue: issue["updated_at"], reverse=True)
                    if query["state"] in ("all", issue["state"]) and issue["updated_at"] >= query.get("since", "")
                    if "labels" not in query or {"name": query["labels"]} in issue["labels"]
                ]
            case "PATCH", ["issues", issue_number]:
                self.issues[int(issue_number) - 100] |= sent | {"updated_at": self.now()}
                return self.issues[int(issue_number) - 100]
            case "POST", ["issues", issue_number, "comments"]:
                self.comments.append((int(issue_number), sent["body"]))
                return sent
            case "GET", ["commits", commit, "check-runs"]:
                return {"check_runs": [it for it in self.checks.get(commit, []) if "name" in it]}
            case "GET", ["commits", commit, "status"]:
                return {"statuses": [it for it in self.checks.get(commit, []) if "context" in it]}
        raise NotImplementedError(method, path)


def handler_for(github: GitHub) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            serve = github.serve_api if self.path.startswith("/api/") else github.serve_git
            try:
                with github.lock:
                    status, headers, content = serve(self, body)
            except Exception as mistake:
                github.mistakes.append(mistake)
                raise
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PATCH = do_GET

        def log_message(self, format: str, *args: object) -> None:
            pass

    return Handler
