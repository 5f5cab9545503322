"""Haystack's dispatcher is the function that an Agent calls with the model's message. It is private."""

from _dispatch import compare, functions, report  # isort: skip

from harness import medians
from haystack.components.agents import State
from haystack.components.agents.tool_calling import _run_tool, _run_tool_async
from haystack.dataclasses import ChatMessage, ToolCall
from haystack.tools import tool as native_tool

from toolhaft import tool
from toolhaft.integrations.haystack import haystack_tools

MESSAGE = ChatMessage.from_assistant(tool_calls=[ToolCall("add", {"a": 1, "b": 2}, "call_1")])


def our_tools(plain):
    return haystack_tools(map(tool, plain))


def native_tools(plain):
    return [native_tool(function) for function in plain]


def dispatching(make_tools, dispatch=_run_tool_async):
    def build(plain):
        tools, state = make_tools(plain), State({}, {"messages": [MESSAGE], "step_count": 0})

        def step():
            state.data["step_count"] += 1
            return dispatch(messages=[MESSAGE], state=state, tools=tools)

        return step

    return build


def defining(make_tools):
    return lambda: [each.tool_spec for each in make_tools(functions(100, is_async=False))]


compare("Haystack", dispatching(our_tools), dispatching(native_tools), lambda done: done[0][0].tool_call_result.result)

blocking = [dispatching(each, _run_tool)(functions(1, is_async=False)) for each in (our_tools, native_tools)]
report("Haystack: sync tool in Agent.run", *medians(*blocking, calls=500), "native")

defined = medians(defining(our_tools), defining(native_tools))
report("Haystack: define 100 tools and export their schemas", *defined, "@tool", faster=2)
