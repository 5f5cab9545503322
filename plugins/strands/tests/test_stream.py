import asyncio
import sys

import pytest

from toolhaft import ToolContext, tool
from toolhaft.integrations.strands import strands_tool


@tool
async def quiet() -> str:
    """Say nothing until the end."""
    return "done"


@tool
async def talkative(ctx: ToolContext) -> str:
    """Report on the way."""
    ctx.progress("half way")
    return "done"


@pytest.mark.parametrize("function", [quiet, talkative])
def test_closing_the_stream_at_its_result_leaves_no_generator_open(function):
    async def left_open():
        started = []
        sys.set_asyncgen_hooks(firstiter=started.append)
        stream = strands_tool(function).stream({"toolUseId": "1", "name": function.__name__, "input": {}}, {})
        async for event in stream:
            if "tool_result" in event:
                break
        await stream.aclose()
        assert event["tool_result"]["content"] == [{"text": "done"}]
        return [each for each in started if each.ag_frame]

    assert asyncio.run(left_open()) == []
