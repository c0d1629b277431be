"""The official A2A client."""

import asyncio

import httpx
import pytest
from a2a.client import Client, ClientConfig, create_client
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Message,
    Part,
    Role,
    SendMessageConfiguration,
    SendMessageRequest,
    TaskState,
)
from a2a.utils.errors import A2AError, TaskNotCancelableError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict, ParseDict

from conftest import FT, Host


async def connect(host: Host, token: str, streaming: bool) -> Client:
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
    return await create_client(
        f"{host.url}/a2a/demo", client_config=ClientConfig(httpx_client=http, streaming=streaming)
    )


def ask(part: Part, at_once: bool = False) -> SendMessageRequest:
    message = Message(message_id="1", role=Role.ROLE_USER, parts=[part])
    return SendMessageRequest(message=message, configuration=SendMessageConfiguration(return_immediately=at_once))


def test_it_follows_an_intent_to_its_commit(host: Host):
    async def follow() -> str:
        client = await connect(host, host.token, streaming=True)
        events = client.send_message(ask(Part(text="Add a greeting\n\nPeople like one.")))
        task = (await anext(events)).task
        assert task.status.state == TaskState.TASK_STATE_SUBMITTED
        await asyncio.to_thread(host.run, FT, "run", "demo", "--command", "head -1 > $FT_INTENT.txt")
        *_, landing, last = [event async for event in events]
        assert last.status_update.status.state == TaskState.TASK_STATE_COMPLETED
        assert (await client.get_task(GetTaskRequest(id=task.id))).artifacts[0] == landing.artifact_update.artifact
        return str(MessageToDict(landing.artifact_update.artifact.parts[0].data)["commit"])

    commit = asyncio.run(follow())
    assert host.trunk_text("i2.txt") == "Add a greeting\n"
    assert host.run("git", "show", "--format=", "--name-only", commit, cwd="trunk") == "i2.txt"


def test_it_sends_lists_and_cancels(host: Host):
    async def steer() -> None:
        owner = await connect(host, (host.home / "data/admin.token").read_text().strip(), streaming=False)
        fields = ParseDict({"data": {"title": "Tidy", "priority": 7, "footprint": ["b.txt"]}}, Part())
        task = (await anext(owner.send_message(ask(fields, at_once=True)))).task
        assert MessageToDict(task.metadata)["intent"]["priority"] == 7
        first = await owner.list_tasks(ListTasksRequest(page_size=1))
        second = await owner.list_tasks(ListTasksRequest(page_size=1, page_token=first.next_page_token))
        assert [page.tasks[0].id for page in (first, second)] == ["i1", task.id]
        with pytest.raises(A2AError, match="takes owner"):
            await (await connect(host, host.token, streaming=False)).cancel_task(CancelTaskRequest(id=task.id))
        assert (await owner.cancel_task(CancelTaskRequest(id=task.id))).status.state == TaskState.TASK_STATE_CANCELED
        with pytest.raises(TaskNotCancelableError):
            await owner.cancel_task(CancelTaskRequest(id=task.id))
        with pytest.raises(TaskNotFoundError):
            await owner.get_task(GetTaskRequest(id="i99"))

    asyncio.run(steer())
