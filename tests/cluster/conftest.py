from collections.abc import Iterator
from pathlib import Path

import pytest

from nodes import Site
from stores import Postgres, Seaweed, running_postgres, running_stores

# So that checkpoints, repacks and the collecting of garbage happen all through each test.
RESTLESS = "[storage]\ncheckpoint_bytes = 60_000\nrepack_bytes = 100_000\n[cluster]\ngarbage_seconds = 2\n"


@pytest.fixture(scope="session")
def stores() -> Iterator[tuple[Postgres, Seaweed]]:
    with running_stores() as both:
        yield both


@pytest.fixture
def own_postgres() -> Iterator[Postgres]:
    with running_postgres() as postgres:
        yield postgres


@pytest.fixture
def empty(tmp_path: Path, stores: tuple[Postgres, Seaweed]) -> Iterator[Site]:
    """Without nodes."""
    site = Site(tmp_path, *stores)
    site.configure(RESTLESS)
    yield site
    site.close()
    for server in site.servers:
        log = server.log.read_text() if server.log.exists() else ""
        print(f"--- {server.log.name}, {server.url}\n{log[-3000:]}")
        assert "panicked" not in log


@pytest.fixture
def site(empty: Site) -> Site:
    empty.add_nodes(3)
    return empty
