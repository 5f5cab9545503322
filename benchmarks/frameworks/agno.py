"""Agno's dispatcher is its model, which finds a call among the run's prepared functions and executes it."""

from _dispatch import compare  # isort: skip

from agno.agent import Agent
from agno.agent._tools import parse_tools
from agno.models.message import Message
from agno.models.openai import OpenAIChat
from agno.run import RunContext
from agno.tools import tool as agno_tool

from toolhaft import tool
from toolhaft.integrations.agno import agno_functions

CALL = {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'}}
REPLY = Message(role="assistant", tool_calls=[CALL])
MODEL = OpenAIChat(id="unused", base_url="http://127.0.0.1:9", api_key="unused")


def dispatching(tools):
    prepared = parse_tools(Agent(model=MODEL, telemetry=False), tools, MODEL, async_mode=True)
    functions = {function.name: function for function in prepared}
    functions["add"]._run_context = RunContext(run_id="run", session_id="session", messages=[REPLY])

    async def dispatch():
        [call] = MODEL.get_function_calls_to_run(REPLY, [], functions)
        return (await MODEL.arun_function_call(call))[-1].result

    return dispatch


compare(
    "Agno",
    lambda functions: dispatching(agno_functions(map(tool, functions))),
    lambda functions: dispatching([agno_tool(function) for function in functions]),
)
