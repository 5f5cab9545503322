"""CAMEL's dispatcher is the agent's, which also writes each result to memory."""

from _dispatch import compare  # isort: skip

import warnings

from camel.agents import ChatAgent
from camel.agents._types import ToolCallRequest
from camel.models import OpenAICompatibleModel
from camel.toolkits import FunctionTool

from toolhaft import tool
from toolhaft.integrations.camel import RoughCounter, ToolhaftAgent, camel_tools

CALL = ToolCallRequest(tool_name="add", args={"a": 1, "b": 2}, tool_call_id="call_1")

warnings.filterwarnings("ignore", "Parameter description is missing")


def dispatching(kind, tools):
    model = OpenAICompatibleModel("gpt-4o-mini", None, "unused", "http://127.0.0.1:9/v1", RoughCounter())
    agent = kind(model=model, tools=tools)

    async def dispatch():
        return await agent._aexecute_tool(CALL)

    return dispatch


compare(
    "CAMEL",
    lambda functions: dispatching(ToolhaftAgent, camel_tools(map(tool, functions))),
    lambda functions: dispatching(ChatAgent, [FunctionTool(function) for function in functions]),
    text=lambda record: record.result,
)
