"""The end-to-end suite of the Rust tests, with three nodes in place of each server. See `tests/support/cluster.rs`."""

import os
import subprocess
from pathlib import Path

OF_ONE_SERVER = [
    # These look into a data folder, or harm it. The other files here have their like for a cluster.
    "formats::",
    "a_damaged_colony_says_so",
    "idle_colonies_are_unloaded",
    "secrets_are_private_files",
    "a_backup_of_a_running_server",
    # Each node has its own connections and its own figures.
    "too_many_connections",
    "a_deleted_colony_takes_its_tokens_along",
]


def test_three_nodes_behave_as_one_server(stores, own_postgres):
    postgres, seaweed = own_postgres, stores[1]
    cluster = {
        "FT_TEST_DATABASE": postgres.url,
        "FT_CLUSTER_KEY": "a dummy key that is long enough to be taken",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{seaweed.port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    }
    own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    words = ["cargo", "test", "--quiet", "--locked", "--test", "integration", "--", "end_to_end::"]
    words += [f"--skip={name}" for name in OF_ONE_SERVER]
    subprocess.run(words, cwd=Path(__file__).parents[2], env=own | cluster, check=True)
    assert int(postgres.sql("postgres", "SELECT count(*) FROM pg_database WHERE datname LIKE 'test\\_%'")) > 50
