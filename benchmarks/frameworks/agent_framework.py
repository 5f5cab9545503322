"""Agent Framework's dispatcher finds a call's tool, invokes it and wraps the result. It has no public name."""

from _dispatch import compare  # isort: skip

from agent_framework import AgentSession, Content
from agent_framework import tool as native_tool
from agent_framework._tools import _auto_invoke_function, normalize_function_invocation_configuration

from toolhaft import tool
from toolhaft.integrations.agent_framework import agent_framework_tools

CALL = Content.from_function_call("call_1", "add", arguments='{"a": 1, "b": 2}', id="af-call-1")
CONFIG = normalize_function_invocation_configuration(None)


def dispatching(tools):
    by_name, session = {each.name: each for each in tools}, AgentSession()

    async def dispatch():
        return await _auto_invoke_function(CALL, config=CONFIG, tool_map=by_name, invocation_session=session)

    return dispatch


compare(
    "Agent Framework",
    lambda functions: dispatching(agent_framework_tools(map(tool, functions))),
    lambda functions: dispatching([native_tool(function) for function in functions]),
    text=lambda content: content.result,
)
