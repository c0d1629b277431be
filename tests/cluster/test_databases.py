"""A database that fails over, is copied or restored, or gives few rights."""

import json
import os
import shutil
import signal
import socket
from collections.abc import Iterator

import pytest

from nodes import FT, Node, Site
from stores import Proxy, eventually, running_postgres

CLAIM = "UPDATE state SET claims_bucket = true"


@pytest.fixture
def alone(tmp_path, stores, own_postgres) -> Iterator[Site]:
    """Without nodes, on a PostgreSQL of its own."""
    site = Site(tmp_path, own_postgres, stores[1])
    yield site
    site.close()


def test_after_a_failover_that_loses_commits_all_nodes_go_by_what_is_left_and_never_go_back(alone):
    old, spare = alone.postgres, Proxy(0)
    alone.flags[1] = alone.flags[1].replace("@", f"@127.0.0.1:{spare.port},")
    nodes = alone.add_nodes(3)
    token = alone.colony(nodes[0])
    tip = nodes[0].tip()
    with running_postgres(old) as new:
        nodes[0].propose(token, "lost.txt")
        lost = [nodes[0].ft("token", "create", "demo", "--name", name, "--role", "reader") for name in ("bo", "cy")]
        assert tip not in [node.tip() for node in nodes]

        def health() -> set[int]:
            return {node.request("/health")[0] for node in nodes}

        def admitted() -> set[int]:
            return {node.request("/api/colonies/demo", token=it)[0] for node in nodes for it in (token, *lost)}

        old.crash()
        spare.target = new.port
        eventually(lambda: health() == {200})
        assert [node.tip() for node in nodes] == [tip] * 3
        commit = eventually(lambda: nodes[1].propose(token, "next.txt").get("commit"))
        assert [alone.run("git", "rev-list", "HEAD", cwd=node.clone()).split() for node in nodes] == [[commit, tip]] * 3
        nodes[2].ft("token", "revoke", "demo", "--name", "al")
        assert admitted() == {401}

        old.start()
        spare.go_down()
        assert admitted() == {503}
        spare.is_down = False
        eventually(lambda: health() == {200})
        assert admitted() == {401} and [node.tip() for node in nodes] == [commit] * 3


def test_a_node_on_a_fresh_physical_copy_lands_nothing_on_the_original(alone):
    (original,) = alone.add_nodes(1)
    token = alone.colony(original)
    tip = original.tip()
    # These two keep the copy fresh, however long it takes to start.
    alone.sql("UPDATE nodes SET lease = '1 hour'")
    with running_postgres(alone.postgres) as copy:
        copy.sql(alone.name, "UPDATE state SET marks = 2000")
        node = Node(alone, "copy", ["--database", f"{copy.url}/{alone.name}", *alone.flags[2:]]).start()
        assert "different database servers" in node.propose(token, "drill.txt")["error"]["message"]
    assert original.tip() == tip


def test_a_host_that_never_answers_is_passed_over(empty):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        empty.flags[1] = empty.flags[1].replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        (node,) = empty.add_nodes(1)
        assert node.propose(empty.colony(node), "new.txt")["status"] == "landed"


def test_a_role_with_a_password_and_few_rights_is_enough(alone):
    alone.sql(f"CREATE ROLE humble LOGIN PASSWORD 'dummy'; GRANT CREATE ON DATABASE {alone.name} TO humble")
    rules = alone.postgres.folder / "data/pg_hba.conf"
    rules.write_text("host all humble 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    alone.postgres.crash()
    alone.postgres.start()
    alone.flags[1] = alone.flags[1].replace("//ft@", "//humble@")
    assert "set PGPASSWORD" in alone.attempt(*Node(alone, "without", alone.flags).command).stderr
    alone.env["PGPASSWORD"] = "dummy"
    (node,) = alone.add_nodes(1)
    assert node.propose(alone.colony(node), "new.txt")["status"] == "landed"


def test_a_copy_of_the_database_is_kept_from_the_bucket_until_it_claims_it(empty):
    (original,) = empty.add_nodes(1)
    token = empty.colony(original)
    commit = original.propose(token, "new.txt")["commit"]
    original.stop(signal.SIGTERM)
    empty.postgres.sql("postgres", f"CREATE DATABASE {empty.name}_copy TEMPLATE {empty.name}")
    original.start()
    flags = [empty.flags[0], f"{empty.flags[1]}_copy", *empty.flags[2:]]
    copy = Node(empty, "copy", flags)
    assert "belongs to another copy" in empty.attempt(*copy.command).stderr
    moved = json.loads(empty.run(FT, "migrate", "--to", "embedded", "--data", "drill", *flags, "--json"))
    assert moved[0]["verified"] == 1

    empty.postgres.sql(f"{empty.name}_copy", CLAIM)
    assert copy.start().tip() == commit
    eventually(lambda: "no garbage is collected" in original.log.read_text())
    original.stop()
    assert "belongs to another copy" in empty.attempt(*original.command).stderr


def test_a_restored_database_must_claim_the_bucket_and_meets_no_later_index(site):
    token = site.colony(site.nodes[0])
    site.configure("")
    for node in site.nodes:
        node.stop(signal.SIGTERM)
    site.run("pg_dump", "--clean", "--file", "dump.sql", f"{site.postgres.url}/{site.name}")
    for node in site.nodes:
        node.start()
    undone = eventually(lambda: site.nodes[0].propose(token, "undone.txt").get("proposalId"))
    mark = f"{site.name}/cluster-{site.sql('SELECT id FROM state')}"
    eventually(lambda: not site.seaweed.read(mark).endswith(b" 0"))
    for node in site.nodes:
        node.stop()

    site.run("psql", "--quiet", "--set", "ON_ERROR_STOP=1", "--file", "dump.sql", f"{site.postgres.url}/{site.name}")
    assert "a later state of it" in site.attempt(*site.nodes[0].command).stderr
    site.sql(CLAIM)
    # A node that has seen none of it takes the new history further than the old one went.
    (new,) = site.add_nodes(1)
    for number in range(5):
        new.ft("intent", "add", "demo", f"Write chapter {number}", "--footprint", f"{number}.txt")
    new.stop(signal.SIGTERM)
    for node in site.nodes[:3]:
        assert node.start().tool(token, "inbox", proposalId=undone)["error"]["kind"] == "not_found"
        node.stop(signal.SIGTERM)


def test_the_database_is_reached_over_tls_if_its_certificate_is_trusted(empty):
    postgres = empty.postgres
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    empty.run(*make, "-subj", "/CN=Test authority", "-keyout", "ca.key", "-out", "ca.crt")
    key, certificate = postgres.folder / "data/server.key", postgres.folder / "data/server.crt"
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    empty.run(*make, "-subj", "/CN=db", *leaf, "-CA", "ca.crt", "-CAkey", "ca.key", "-keyout", key, "-out", certificate)
    shutil.chown(key, postgres.user or os.getuid())
    postgres.set("ssl = on")
    postgres.run("pg_ctl", "reload")

    def offers_tls():
        with socket.create_connection(("127.0.0.1", postgres.port)) as probe:
            probe.sendall(bytes.fromhex("0000000804d2162f"))
            return probe.recv(1) == b"S"

    eventually(offers_tls)
    empty.flags[1] += "?sslmode=verify-full"
    assert "certificate" in empty.attempt(*Node(empty, "doubter", empty.flags).command).stderr
    empty.env["SSL_CERT_FILE"] = str(empty.home / "ca.crt")
    (node,) = empty.add_nodes(1)
    assert node.propose(empty.colony(node), "new.txt")["status"] == "landed"
    connections = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE datname = current_database()"
    assert empty.sql(f"SELECT bool_and(ssl) FROM {connections} AND application_name = 'firetrident'") == "t"
