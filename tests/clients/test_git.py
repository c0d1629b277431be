"""Other implementations of git, git-lfs and nginx."""

import random
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conftest import FT, Host

PYTHON = {
    "libgit2": (
        "import pygit2; pygit2.clone_repository(sys.argv[1], 'clone')",
        "import pygit2; pygit2.Repository('clone').remotes['origin'].push(['refs/heads/main:refs/for/main'])",
    ),
    "dulwich": (
        "from dulwich import porcelain; porcelain.clone(sys.argv[1], 'clone', depth=1)",
        "from dulwich import porcelain; porcelain.push('clone', sys.argv[1], 'refs/heads/main:refs/for/main')",
    ),
}
LARGE = random.Random(1).randbytes(3 << 20)


def commit(host: Host, folder: str, path: str, content: bytes) -> None:
    (host.home / folder / path).write_bytes(content)
    host.run("git", "add", ".", cwd=folder)
    host.run("git", "commit", "--quiet", "--message", "Change", cwd=folder)


@pytest.mark.parametrize("client", PYTHON)
def test_a_python_client_clones_and_lands(host: Host, client: str) -> None:
    clone, push = (f"import sys; {step}" for step in PYTHON[client])
    host.run(sys.executable, "-c", clone, host.git_url)
    commit(host, "clone", "a.txt", b"two\n")
    host.run(sys.executable, "-c", push, host.git_url)
    assert host.trunk_text("a.txt") == "two\n"


def test_jgit_clones_and_lands(host: Host) -> None:
    # Debian's launcher leaves these out.
    jars = ["org.eclipse.jgit.lfs", "org.eclipse.jgit.http.apache", "httpclient", "httpcore", "gson"]
    classpath = ":".join(f"/usr/share/java/{jar}.jar" for jar in jars)
    home = {"JAVA_TOOL_OPTIONS": f"-Duser.home={host.home}", "JGIT_CLASSPATH": classpath}
    (host.home / ".netrc").write_text(f"machine 127.0.0.1 login al password {host.token}\n")
    host.run("jgit", "clone", host.git_url, "clone", **home)
    commit(host, "clone", "a.txt", b"two\n")
    host.run("jgit", "push", host.git_url, "refs/heads/main:refs/for/main", cwd="clone", **home)
    assert host.trunk_text("a.txt") == "two\n"


def test_isomorphic_git_clones_and_lands(host: Host) -> None:
    host.run("node", Path(__file__).with_name("git_agent.ts"), host.git_url, "clone")
    assert host.trunk_text("a.txt") == "two\n"


@pytest.mark.parametrize("transport", ["http", "ssh"])
def test_git_lfs_lands_and_clones_and_a_pointer_alone_is_refused(host: Host, transport: str) -> None:
    host.run("git", "lfs", "install", "--skip-repo")
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    host.run(FT, "key", "add", "demo", "--name", "al", "--role", "agent", "key.pub")
    ssh = f"ssh -F /dev/null -i {host.home}/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    host.run("git", "config", "--global", "core.sshCommand", ssh)
    url = host.git_url if transport == "http" else host.ssh.replace("://", "://git@") + "/demo.git"
    host.run("git", "clone", "--quiet", url, "clone")
    host.run("git", "lfs", "track", "*.bin", cwd="clone")
    commit(host, "clone", "large.bin", LARGE)
    with pytest.raises(AssertionError, match="large.bin points at a large file that the server does not have"):
        host.run("git", "push", "--no-verify", cwd="clone")
    host.run("git", "push", cwd="clone")
    host.run("git", "clone", "--quiet", url, "second")
    assert (host.home / "second/large.bin").read_bytes() == LARGE


def test_large_files_are_imported_and_exported(host: Host) -> None:
    host.run("git", "lfs", "install", "--skip-repo")
    host.run("git", "lfs", "track", "*.bin", cwd="source")
    commit(host, "source", "large.bin", LARGE)
    commit(host, "source", "large.bin", LARGE + b"more")
    host.run(FT, "import", "media", f"file://{host.home}/source")
    host.run(FT, "export", "media", "out.git")
    host.run("git", "clone", "--quiet", f"file://{host.home}/out.git", "clone")
    host.run("git", "checkout", "--quiet", "HEAD~1", cwd="clone")
    assert (host.home / "clone/large.bin").read_bytes() == LARGE


def test_the_nginx_example_carries_large_pushes_over_tls(host: Host) -> None:
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    host.run("openssl", *certificate.split(), "-keyout", "privkey.pem", "-out", "fullchain.pem")
    site = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text().replace("443", f"127.0.0.1:{port}")
    site = site.replace("/etc/ssl/firetrident", str(host.home)).replace("http://127.0.0.1:7420", host.url)
    folders = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (host.home / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {folders}\n{site} }}"
    )
    command = ["nginx", "-e", "stderr", "-p", str(host.home), "-c", "nginx.conf"]
    with subprocess.Popen(command, env=host.env) as nginx:
        try:
            while not (host.home / "nginx.pid").exists() and nginx.poll() is None:
                time.sleep(0.05)
            host.run("git", "config", "--global", "http.sslCAInfo", host.home / "fullchain.pem")
            host.run("git", "clone", "--quiet", f"https://al:{host.token}@127.0.0.1:{port}/git/demo.git", "clone")
            commit(host, "clone", "large.bin", LARGE)
            commit(host, "clone", "a.txt", b"two\n")
            host.run("git", "push", cwd="clone")
        finally:
            nginx.terminate()
    assert host.trunk_text("a.txt") == "two\n"
