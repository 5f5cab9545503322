"""AutoGen's dispatcher is AssistantAgent's, which lists the workbench's tools again for every call."""

from _dispatch import compare  # isort: skip

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_core import CancellationToken, FunctionCall
from autogen_core.tools import FunctionTool, StaticStreamWorkbench

from toolhaft import tool
from toolhaft.integrations.autogen import autogen_tools

CALL = FunctionCall("call_1", '{"a": 1, "b": 2}', "add")


def dispatching(tools):
    workbenches, events = [StaticStreamWorkbench(tools)], asyncio.Queue()

    async def dispatch():
        return await AssistantAgent._execute_tool_call(CALL, workbenches, [], "agent", CancellationToken(), events)

    return dispatch


# The native tool builds its schema at each listing, which is most of its cost.
compare(
    "AutoGen",
    lambda functions: dispatching(autogen_tools(map(tool, functions))),
    lambda functions: dispatching([FunctionTool(function, function.__doc__) for function in functions]),
    text=lambda outcome: outcome[1].content,
    calls=20,
    slow_native=True,
)
