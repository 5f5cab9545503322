"""The Claude Agent SDK's dispatcher is the `tools/call` handler of its in-process MCP server.

Its own tools are async only, so a sync one is given a thread. Claude Code is not started.
"""

from _dispatch import compare  # isort: skip

import asyncio
import inspect

from claude_agent_sdk import create_sdk_mcp_server
from claude_agent_sdk import tool as native_tool
from mcp.server import ServerRequestContext
from mcp.types import CallToolRequestParams

from toolhaft import tool
from toolhaft.integrations.claude_agent import claude_sdk_server

PARAMS = CallToolRequestParams(name="add", arguments={"a": 1, "b": 2}, _meta={"claudecode/toolUseId": "use_1"})
REQUEST = ServerRequestContext(session=None, lifespan_context="run", protocol_version="2025-11-25", method="tools/call")


def dispatching(config):
    handler = config["instance"].get_request_handler("tools/call").handler

    async def dispatch():
        result = await handler(REQUEST, PARAMS)
        return result["content"][0]["text"] if isinstance(result, dict) else result.content[0].text

    return dispatch


def native(function):
    is_async = inspect.iscoroutinefunction(function)

    async def handler(arguments):
        value = await (function(**arguments) if is_async else asyncio.to_thread(function, **arguments))
        return {"content": [{"type": "text", "text": str(value)}]}

    return native_tool(function.__name__, function.__doc__, {"a": int, "b": int})(handler)


compare(
    "Claude Agent SDK",
    lambda functions: dispatching(claude_sdk_server(map(tool, functions))),
    lambda functions: dispatching(create_sdk_mcp_server("native", tools=[native(each) for each in functions])),
    calls=200,
    slow_native=True,
)
