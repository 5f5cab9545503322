"""AG2's dispatcher is its stream, to which each tool subscribes."""

from _dispatch import compare  # isort: skip

from contextlib import ExitStack

import ag2
from ag2.events import ToolCallEvent
from ag2.tools.executor import _execute_call

from toolhaft import tool
from toolhaft.integrations.ag2 import ag2_tools

SUBSCRIPTIONS = ExitStack()


def dispatching(tools):
    context = ag2.Context(ag2.MemoryStream())
    for each in tools:
        each.register(SUBSCRIPTIONS, context)

    async def dispatch():
        return await _execute_call(context, ToolCallEvent("add", id="call_1", arguments='{"a": 1, "b": 2}'))

    return dispatch


def said(event):
    [part] = event.result.parts
    return part.content if isinstance(part, ag2.TextInput) else part.data


compare(
    "AG2",
    lambda functions: dispatching(ag2_tools(map(tool, functions))),
    lambda functions: dispatching([ag2.tool(function) for function in functions]),
    text=said,
    calls=100,
)
