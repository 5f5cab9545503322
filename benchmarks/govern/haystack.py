"""Haystack's dispatcher is the function that an Agent calls with the model's message. It is private."""

from _overhead import compare  # isort: skip

from haystack.components.agents import State
from haystack.components.agents.tool_calling import _run_tool_async
from haystack.dataclasses import ChatMessage, ToolCall
from haystack.tools import tool

MESSAGE = ChatMessage.from_assistant(tool_calls=[ToolCall("add", {"a": 1, "b": 2}, "call_1")])


def dispatching(tools):
    state = State({}, {"messages": [MESSAGE], "step_count": 0})

    def step():
        state.data["step_count"] += 1
        return _run_tool_async(messages=[MESSAGE], state=state, tools=tools)

    return step


compare(
    "Haystack",
    "haystack",
    lambda functions: list(map(tool, functions)),
    dispatching,
    text=lambda done: done[0][0].tool_call_result.result,
)
