import asyncio
import json

from autogen_core.models import UserMessage
from autogen_core.tools import FunctionTool, StaticWorkbench, ToolOverride
from autogen_ext.models.openai import OpenAIChatCompletionClient

from toolhaft import tool
from toolhaft.execution import void_reason
from toolhaft.integrations.autogen import autogen_tool
from toolhaft.testing import Reply, ScriptedModel, ToolUse


def purge(folder: str = "ALL") -> str:
    """Purge."""
    return folder


def arguments_after(call, tools, stop="token_limit"):
    """What a loop of the user's own gets from the model client."""

    async def main(url):
        client = OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=url, api_key="unused")
        result = await client.create([UserMessage(content="Go.", source="user")], tools=tools)
        await client.close()
        return result.content[0].arguments

    with ScriptedModel([Reply(calls=[call], stop=stop)]) as model:
        return asyncio.run(main(model.url))


def test_a_loop_of_the_users_own_gets_a_cut_off_call_voided():
    assert "token limit" in void_reason(arguments_after(ToolUse("purge", "{}"), [autogen_tool(tool(purge))]))


def test_a_tool_that_a_workbench_renamed_is_still_checked():
    bench = StaticWorkbench([autogen_tool(tool(purge))], tool_overrides={"purge": ToolOverride(name="clear")})
    assert void_reason(arguments_after(ToolUse("clear", "{}"), asyncio.run(bench.list_tools())))


def test_autogens_own_tool_is_left_alone_even_with_the_name_of_an_exported_one():
    autogen_tool(tool(purge))
    tools = [FunctionTool(purge, "Purge."), autogen_tool(tool(purge, name="other"))]
    assert arguments_after(ToolUse("purge", '{"fol'), tools) == '{"fol'


def test_the_broken_call_of_an_invented_name_becomes_json():
    assert json.loads(arguments_after(ToolUse("invented", '{"fol'), [autogen_tool(tool(purge))]))
