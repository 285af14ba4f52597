"""Asks the site at the given URL through the official MCP and A2A clients, and prints what each got as JSON."""

import asyncio
import json
import sys

from a2a.client import create_client
from a2a.helpers import new_text_message
from a2a.types import GetTaskRequest, Role, SendMessageRequest
from google.protobuf.json_format import MessageToDict
from mcp import Client


async def use_tools(client: Client, question: str, page: str) -> dict[str, object]:
    async with client:
        got: dict[str, object] = {
            "revision": client.protocol_version,
            "instructions": client.instructions,
            "tools": [tool.name for tool in (await client.list_tools()).tools],
        }
        calls = {"search": {"query": question}, "read_page": {"url": page}, "ask": {"question": question}}
        for name, arguments in calls.items():
            got[name] = (await client.call_tool(name, arguments)).model_dump(mode="json", by_alias=True)
        return got


async def send_message(site: str, question: str) -> dict[str, object]:
    client = await create_client(site)
    request = SendMessageRequest(message=new_text_message(question, role=Role.ROLE_USER))
    [sent] = [event async for event in client.send_message(request)]
    task = await client.get_task(GetTaskRequest(id=sent.task.id))
    await client.close()
    return {"task": MessageToDict(task)}


async def main(site: str, question: str, page: str) -> None:
    endpoint = f"{site}/.doorward/mcp"
    revisions = [await use_tools(Client(endpoint, mode=mode), question, page) for mode in ("legacy", "auto")]
    print(json.dumps({"mcp": revisions, "a2a": await send_message(site, question)}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
