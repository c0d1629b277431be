"""The official MCP clients each take an intent and land it."""

import asyncio
import json
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from openapi_spec_validator import validate

from conftest import FT, Host

MODERN = "2026-07-28"


def transport_to(host: Host, name: str):
    if name == "http":
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {host.token}"}, trust_env=False)
        return streamable_http_client(f"{host.url}/mcp", http_client=http)
    if name == "stdio":
        return stdio_client(StdioServerParameters(command=FT, args=["mcp"], env=host.env | {"FT_TOKEN": host.token}))
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    host.run(FT, "key", "add", "demo", "--name", "al", "--role", "agent", "key.pub")
    options = ["IdentitiesOnly=yes", "StrictHostKeyChecking=accept-new", f"UserKnownHostsFile={host.home}/known_hosts"]
    arguments = [
        "-F",
        "/dev/null",
        "-i",
        f"{host.home}/key",
        *(f"-o{option}" for option in options),
        host.ssh,
        "mcp",
        "demo",
    ]
    return stdio_client(StdioServerParameters(command="ssh", args=arguments, env=host.env))


@pytest.mark.parametrize("mode", ["legacy", "auto", MODERN])
@pytest.mark.parametrize("transport", ["http", "stdio", "ssh"])
def test_the_python_client_lands_a_change(host, transport, mode):
    async def work():
        async with Client(transport_to(host, transport), mode=mode) as client:
            assert (client.protocol_version < MODERN) == (mode == "legacy")
            assert len((await client.list_tools()).tools) == 14
            path = (await client.call_tool("take", {})).structured_content["intent"]["footprint"][0]
            files = [{"path": path, "content": "two\n"}]
            assert (await client.call_tool("propose", {"summary": "Two", "files": files})).is_error
            await client.call_tool("read", {"path": path})
            return (await client.call_tool("propose", {"summary": "Two", "files": files})).structured_content

    assert asyncio.run(work())["status"] == "landed"
    assert host.trunk_text("a.txt") == "two\n"


@pytest.mark.parametrize("client", ["v1", "legacy", MODERN])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_typescript_client_lands_a_change(host, transport, client):
    script = str(Path(__file__).with_name("mcp_agent.ts"))
    assert host.run("node", script, client, transport, FT_URL=host.url, FT_TOKEN=host.token, FT_BIN=FT) == "landed"
    assert host.trunk_text("a.txt") == "two\n"


def test_the_openapi_description_is_valid(host):
    description = json.loads(httpx2.get(f"{host.url}/api/openapi.json", trust_env=False).text)
    validate(description)
    assert "/api/colonies/{colony}/propose" in description["paths"]
