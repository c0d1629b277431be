"""What holds across nodes while nothing fails, and what keeps a node from starting."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodes import FT, Node, Site
from stores import eventually


def ssh_for(site: Site, name: str, role: str = "agent") -> dict[str, str]:
    site.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
    site.nodes[0].ft("key", "add", "demo", "--name", name, "--role", role, f"{name}.pub")
    # One name for all nodes, so that a second host key would be refused.
    options = ["IdentitiesOnly=yes", "BatchMode=yes", "StrictHostKeyChecking=accept-new", "HostKeyAlias=cluster"]
    options.append(f"UserKnownHostsFile={site.home}/known_hosts")
    return {"GIT_SSH_COMMAND": f"ssh -F /dev/null -i {site.home}/{name} " + " ".join(f"-o {it}" for it in options)}


def test_colonies_spread_and_return_to_a_node_that_is_back(site):
    names = [f"colony{number}" for number in range(30)]
    for number, name in enumerate(names):
        site.nodes[number % 3].ft("new", name)

    def spread():
        return {node["url"]: node["writes"] for node in site.nodes[1].json("cluster")["nodes"]}

    before = spread()
    assert len(before) == 3 and all(before.values()) and sum(map(len, before.values())) == 30
    assert all(sorted(node.json("colony", "list")) == sorted(names) for node in site.nodes)
    site.nodes[0].stop()
    # Nobody asks for them.
    eventually(lambda: len(now := spread()) == 2 and sum(map(len, now.values())) == 30)
    site.nodes[0].start()
    eventually(lambda: spread() == before)


def test_one_of_many_who_create_a_name_gets_it(site):
    with ThreadPoolExecutor(9) as pool:
        codes = list(pool.map(lambda node: node.attempt("new", "demo").returncode, site.nodes * 3))
    assert sorted(codes) == [0] + [1] * 8


def test_each_node_serves_a_landing_at_once_and_without_its_writer(site):
    token = site.colony(site.nodes[0])
    for number in range(60):
        commit = site.nodes[number % 3].propose(token, f"{number}.txt", "line\n" * 2000)["commit"]
        assert site.nodes[(number + 1) % 3].tip() == commit
    writer = site.in_role("writes")
    writer.send(signal.SIGSTOP)
    epoch = site.sql("SELECT epoch FROM colonies")
    assert [site.run("git", "rev-parse", "HEAD", cwd=node.clone()) for node in site.others(writer)] == [commit] * 2
    assert site.sql("SELECT epoch FROM colonies") == epoch, "the clones have waited for a takeover"


def test_a_client_that_fetched_from_another_node_uploads_only_its_change(site):
    token = site.colony(site.nodes[0])
    writer = site.in_role("writes")
    for number in range(7):
        writer.propose(token, f"before-{number}.txt")
    clone = site.others(writer)[0].clone(token=token)
    for number in range(40):
        writer.propose(token, f"after-{number}.txt")
    site.commit(clone, {"mine.txt": b"mine\n"})
    assert "Total 3 " in site.attempt("git", "push", "--progress", cwd=clone).stderr


def test_tokens_and_the_public_are_let_in_and_shut_out_everywhere_at_once(site):
    site.colony(site.nodes[0])

    def admitted(token):
        return [node.request("/git/demo.git/info/refs?service=git-upload-pack", token=token)[0] for node in site.nodes]

    for number in range(10):
        token = site.nodes[number % 3].ft("token", "create", "demo", "--name", "bo", "--role", "reader")
        assert admitted(token) == [200] * 3
        site.nodes[number % 3].ft("token", "revoke", "demo", "--name", "bo")
        assert admitted(token) == [401] * 3
    for is_public in ("true", "false"):
        site.nodes[0].ft("policy", "demo", "--set", f"access.public={is_public}")
        codes = [site.attempt("git", "ls-remote", f"{node.url}/git/demo.git").returncode for node in site.nodes]
        assert codes == [0 if is_public == "true" else 128] * 3
    assert [site.nodes[0].request("/peer/1", b"{}", token)[0] for token in ("", site.admin)] == [401, 401]


def test_ssh_and_large_files_go_through_any_node(site):
    site.colony(site.nodes[0])
    ssh = ssh_for(site, "bo")
    contents: dict[str, bytes] = {}
    site.run("git", "lfs", "install", "--skip-repo")
    site.nodes[0].ft("policy", "demo", "--set", "review.enabled=false")
    for number, node in enumerate(site.nodes):
        clone, large = f"ssh{number}", os.urandom(20 << 20 if number == 0 else 100_000)
        site.run("git", "clone", "--quiet", f"ssh://git@{node.ssh}/demo.git", clone, **ssh)
        assert {name: (site.home / clone / name).read_bytes() for name in contents} == contents
        site.run("git", "lfs", "track", "*.bin", cwd=clone)
        contents[f"{number}.bin"] = large
        site.commit(clone, {f"{number}.bin": large, f"{number}.dat": os.urandom(3 << 20)})
        assert "ft: landed" in site.attempt("git", "push", cwd=clone, **ssh).stderr
        assert "Everything up-to-date" in site.attempt("git", "push", "--tags", cwd=clone, **ssh).stderr
    reader = ssh_for(site, "ro", "reader")
    for node in site.nodes:
        refusal = site.attempt("git", "push", f"ssh://git@{node.ssh}/demo.git", "HEAD:x", cwd="ssh0", **reader).stderr
        assert "ft: ro has the role reader" in refusal
    for node in site.nodes:
        node.stop()
        shutil.rmtree(node.data)
    clone = site.nodes[0].start().clone()
    assert {name: (site.home / clone / name).read_bytes() for name in contents} == contents


def test_keys_are_the_same_everywhere_and_no_store_shows_them(site):
    token = site.colony(site.nodes[0])
    writer = site.in_role("writes")
    writer.propose(token, "before.txt")
    site.others(writer)[0].ft("key", "rotate")
    writer.propose(token, "after.txt")
    (published,) = {node.request("/.well-known/firetrident-allowed-signers")[1] for node in site.nodes}
    (site.home / "newest").write_bytes(published.splitlines(keepends=True)[1])
    site.run("git", "-c", f"gpg.ssh.allowedSignersFile={site.home}/newest", "verify-commit", "HEAD", cwd=writer.clone())
    assert writer.json("verify", "demo")["commits"] == 2

    stored = site.run("pg_dump", f"{site.postgres.url}/{site.name}")
    assert "signing.key" in stored
    for secret in (site.admin, token, "PRIVATE KEY", site.env["FT_CLUSTER_KEY"]):
        assert secret not in stored and secret.encode().hex() not in stored
    assert not list(site.home.glob("node*/*.key"))


def test_a_name_that_is_used_again_shows_nothing_of_the_last_colony(site):
    token = site.colony(site.nodes[0], files={"secret.txt": b"old\n"})
    old = site.nodes[0].propose(token, "old.txt")
    writer = site.in_role("writes")
    absent = site.in_role("standby")
    absent.clone()
    absent.stop(signal.SIGTERM)
    writer.ft("colony", "delete", "demo", "--yes")
    token = site.colony(writer)
    for number in range(6):
        writer.ft("intent", "add", "demo", f"Write chapter {number}", "--footprint", f"{number}.txt")
    for node in site.running():
        node.stop(signal.SIGTERM)
    assert site.run("git", "ls-files", cwd=absent.start().clone()) == "README.md"
    assert absent.tool(token, "inbox", proposalId=old["proposalId"])["error"]["kind"] == "not_found"


def test_a_name_is_free_while_a_node_clears_away_its_copy(empty):
    (node,) = empty.add_nodes(1)
    node.stop(signal.SIGTERM)
    # What is left of a colony that was deleted while the node was away, and takes a while to delete.
    (node.data / "cache/demo").mkdir()
    for number in range(50_000):
        (node.data / f"cache/demo/{number}").touch()
    assert node.start().propose(empty.colony(node), "new.txt")["status"] == "landed"


def test_an_idle_colony_is_unloaded_and_any_node_loads_it_again(empty):
    empty.configure("[storage]\nloaded_colonies = 1\n")
    first, second = empty.add_nodes(2)
    tokens = {name: empty.colony(first, name) for name in ("one", "two", "three", "four")}
    assert first.json("cluster")["unloaded"]
    assert all(second.propose(token, "new.txt")["status"] == "landed" for token in tokens.values())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"FT_CLUSTER_KEY": ""}, "openssl rand"),
        ({"FT_CLUSTER_KEY": "x" * 40}, "is not this cluster's key"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "cannot use the object store"),
        ({"--objects": "s3://tests/elsewhere"}, "is not the object store of this database"),
        ({"--objects": "/var/objects"}, "s3://bucket"),
        ({"--database": "DATABASE_missing"}, "does not exist"),
        ({"--http": "0.0.0.0:0"}, "--node-url"),
        ({"--node-url": "FIRST"}, "another node says that it is at"),
    ],
)
def test_a_node_that_is_set_up_wrongly_says_how(empty, change, cause):
    (first,) = empty.add_nodes(1)
    words = Node(empty, "other", empty.flags).command
    flags = dict(zip(words[2::2], words[3::2], strict=True))
    for name, value in change.items():
        value = value.replace("FIRST", first.url).replace("DATABASE", flags["--database"])
        (flags if name.startswith("--") else empty.env)[name] = value
    done = empty.attempt(FT, "serve", *(word for pair in flags.items() for word in pair))
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr


def test_a_folder_of_the_other_kind_and_a_newer_schema_are_refused(empty):
    (node,), own = empty.add_nodes(1), Node(empty, "own", []).start()
    for server, flags, cause in ((node, [], "is the cache of"), (own, empty.flags, "ft migrate")):
        server.stop()
        assert cause in empty.attempt(*Node(empty, server.data.name, flags).command).stderr
    empty.sql("INSERT INTO migrations VALUES (1000)")
    assert "upgrade ft" in empty.attempt(*node.command).stderr
