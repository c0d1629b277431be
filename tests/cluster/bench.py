"""A cluster's rate beside that of a server with its own storage, and the time that a takeover takes.

    tests/cluster/run bench [SECONDS]

PostgreSQL, the S3 server, the nodes and the agents all share this machine.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nodes import FT, Node, Site
from stores import eventually, running_stores


def load(seconds: int) -> list[str]:
    return ["bench", "open", "--colony", "demo", "--seconds", str(seconds)]


def home_of(site: Site) -> Node:
    site.nodes[0].ft("new", "demo")
    home = site.in_role("writes")
    home.ft("colony", "delete", "demo", "--yes")
    return home


def takeover(site: Site, seconds: int, fault: int) -> dict[str, float]:
    """From the fault, under the full load, to the next landing."""
    writer = home_of(site)
    other = site.others(writer)[0]
    env = site.env | {"FT_URL": writer.url, "FT_TOKEN": site.admin}
    agents = subprocess.Popen([FT, *load(10 * seconds)], env=env, stderr=subprocess.DEVNULL)
    try:
        token = eventually(lambda: other.attempt("token", "create", "demo", "--name", "al", "--role", "agent").stdout)
        time.sleep(seconds)
        landings = other.json("status", "demo")["landed"]
        writer.send(fault)
    finally:
        agents.kill()
    started = time.monotonic()
    eventually(lambda: other.propose(token.strip(), "after.txt").get("commit"))
    elapsed = time.monotonic() - started
    other.ft("colony", "delete", "demo", "--yes")
    writer.stop()
    writer.start()
    return {"seconds": round(elapsed, 2), "landingsBefore": landings}


def main(seconds: int) -> None:
    with running_stores() as stores, tempfile.TemporaryDirectory() as home:
        site = Site(Path(home), *stores, proxied=False)
        try:
            own = Node(site, "own", []).start()
            embedded = own.json(*load(seconds))["perSecond"]
            own.stop()
            print(json.dumps({"ownStorage": embedded}), flush=True)

            def rate(name: str, node: Node) -> None:
                found = node.json(*load(seconds))
                ratio = round(found["perSecond"] / embedded, 2)
                print(
                    json.dumps({name: found["perSecond"], "ofOwnStorage": ratio, "p99Ms": found["p99Ms"]}), flush=True
                )

            rate("oneNode", site.add_nodes(1)[0])
            site.add_nodes(2)
            rate("threeNodesAtTheWriter", writer := home_of(site))
            rate("threeNodesAtAnother", site.others(writer)[0])
            for name, fault in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
                print(json.dumps({name: takeover(site, seconds, fault)}), flush=True)
        finally:
            site.close()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
