"""The SDK's `invoke_function_tool`, which the runner calls with the tool that it has looked up."""

from _overhead import compare  # isort: skip

from agents import RunContextWrapper, function_tool
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext

ARGUMENTS = '{"a": 1, "b": 2}'


def dispatching(tools):
    [add], run = tools, RunContextWrapper(None)

    async def dispatch():
        context = ToolContext.from_agent_context(run, "call_1", tool_name="add", tool_arguments=ARGUMENTS)
        return await invoke_function_tool(function_tool=add, context=context, arguments=ARGUMENTS)

    return dispatch


compare("OpenAI Agents", "openai_agents", lambda functions: list(map(function_tool, functions)), dispatching)
