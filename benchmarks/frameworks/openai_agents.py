"""The SDK's dispatcher is `invoke_function_tool`, which the runner calls with the tool that it has looked up."""

from _dispatch import compare  # isort: skip

from agents import RunContextWrapper
from agents import function_tool as native_tool
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext

from toolhaft import tool
from toolhaft.integrations.openai_agents import function_tools

ARGUMENTS = '{"a": 1, "b": 2}'


def dispatching(tools):
    by_name, run = {each.name: each for each in tools}, RunContextWrapper(None)

    async def dispatch():
        context = ToolContext.from_agent_context(run, "call_1", tool_name="add", tool_arguments=ARGUMENTS)
        return await invoke_function_tool(function_tool=by_name["add"], context=context, arguments=ARGUMENTS)

    return dispatch


compare(
    "OpenAI Agents",
    lambda functions: dispatching(function_tools(map(tool, functions))),
    lambda functions: dispatching(map(native_tool, functions)),
)
