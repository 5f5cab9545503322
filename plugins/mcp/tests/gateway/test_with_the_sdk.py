"""The SDK's client and the SDK's server, with the real command between them, on every pair of transports."""

import asyncio
import os
from contextlib import ExitStack

import pytest
from mcp import Client, StdioServerParameters, types
from programs import LIBRARY, WRAP, listening, wrapped_over_http
from rig import until
from running import in_loop


@pytest.fixture(scope="module")
def servers():
    with listening([*LIBRARY, "http"]) as http, listening([*LIBRARY, "sse"]) as sse:
        yield {"command": LIBRARY, "http": [http], "sse": [sse]}


@pytest.mark.parametrize(
    ("front", "back", "mode"),
    [
        *(
            (front, back, mode)
            for front in ("stdio", "http")
            for back in ("command", "http")
            for mode in ("legacy", "auto")
        ),
        ("stdio", "sse", "legacy"),
    ],
)
@in_loop
async def test_everything_passes_through(servers, front, back, mode, tmp_path):
    questions, progress = [], []

    async def answer(context, question):
        questions.append(question.message.split("\n")[0])
        edit = {"arguments": '{"title": "Emma", "branch": "Åsa"}'} if "find" in question.message else {}
        content = {"number": 7} if question.message == "Your card?" else {"approve": True, **edit}
        return types.ElicitResult(action="accept", content=content)

    async def note(*report):
        progress.append(report)

    words = ["--approve", "client", "--", *servers[back]]
    with ExitStack() as stack:
        gateway = StdioServerParameters(command=WRAP[0], args=[*WRAP[1:], *words], env=dict(os.environ))
        gateway = stack.enter_context(wrapped_over_http(*words)) if front == "http" else gateway
        async with Client(gateway, mode=mode, elicitation_callback=answer) as client:
            assert client.protocol_version.startswith("2026" if mode == "auto" else "2025")
            assert client.instructions == "Be quiet."
            assert [tool.name for tool in (await client.list_tools()).tools] == ["find", "borrow", "browse"]
            assert (await client.read_resource("book://Emma")).contents[0].text == "All of Emma"
            assert (await client.get_prompt("review", {"title": "Emma"})).messages[0].content.text == "Review Emma"
            assert (await client.call_tool("find", {"title": "It", "branch": "b"})).structured_content == {"number": 7}
            assert (await client.call_tool("borrow", {"title": "Emma"})).content[0].text == "Emma on card 7"

            marker = tmp_path / "cancelled"
            browsing = asyncio.create_task(client.call_tool("browse", {"marker": str(marker)}, progress_callback=note))
            await until(lambda: progress)
            browsing.cancel()
            await until(marker.exists)
    assert questions == ["Run find?", "Run borrow?", "Your card?", "Run browse?"]
    assert progress == [(1, 2, "browsing")]
