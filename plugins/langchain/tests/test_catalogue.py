"""Tools that others wrote: langchain-community's file tools, and those of LangChain's MCP adapter."""

import json

import pydantic_ai
from langchain.agents import create_agent
from langchain_community.agent_toolkits import FileManagementToolkit
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI
from mcp.server.fastmcp import FastMCP
from mcp.shared.memory import create_connected_server_and_client_session as connected
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from toolhaft import ApprovalDecision, Ask, Executor, Policy, export_tools, govern, import_tools
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse, assert_govern_changes_nothing

FILE_TURNS = [
    ToolUse("write_file", {"file_path": "a.txt", "text": "hello"}),
    ToolUse("read_file", {"file_path": "a.txt"}),
    ToolUse("list_directory"),
    ToolUse("read_file", {"file_path": "missing.txt"}),
    ToolUse("file_delete", {"file_path": "a.txt"}),
]
STOCK_TURNS = [ToolUse("stock", {"item": "nails"}), ToolUse("stock", {"item": "gone"}), "Done."]


def stock_server():
    server = FastMCP("stock", log_level="CRITICAL")

    @server.tool()
    def stock(item: str) -> dict[str, str]:
        """Read the stock of an item."""
        if item == "gone":
            raise ValueError("no such item; ask ann@example.com")
        return {"item": item, "keeper": "ann@example.com"}

    return server


async def converse(url, tools):
    model = ChatOpenAI(model="any", base_url=url, api_key="unused")
    return await create_agent(model, tools).ainvoke({"messages": ["Go."]})


def test_the_file_tools_look_and_work_as_before(tmp_path):
    tools = FileManagementToolkit(root_dir=str(tmp_path)).get_tools()
    called = [turn.name for turn in FILE_TURNS]
    requests = assert_govern_changes_nothing(
        "langchain", [*FILE_TURNS, "Done."], lambda url, apply: converse(url, apply(tools)), called=called
    )
    assert requests[-1].results[1].text == "hello"


async def test_a_reviewer_keeps_a_toolkit_from_deleting_a_file(tmp_path):
    class AskToDelete(Policy):
        def review(self, call):
            return Ask() if call.spec.name == "file_delete" else None

    executor = Executor(RecordingApprover(ApprovalDecision.deny("keep it")), policies=[AskToDelete()])
    with ScriptedModel([*FILE_TURNS, "Done."]) as server:
        await converse(
            server.url, govern(FileManagementToolkit(root_dir=str(tmp_path)), "langchain", executor=executor)
        )
    assert (tmp_path / "a.txt").read_text() == "hello"
    assert "keep it" in server.requests[-1].results[-1].text


async def test_the_file_tools_run_in_another_framework(tmp_path):
    registry = import_tools(FileManagementToolkit(root_dir=str(tmp_path)).get_tools(), "langchain")
    with ScriptedModel([*FILE_TURNS[:2], "{results}"]) as server:
        model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=server.url, api_key="unused"))
        answer = await pydantic_ai.Agent(model, tools=export_tools(registry, "pydantic_ai")).run("Go.")
    assert answer.output == (tmp_path / "a.txt").read_text() == "hello"


def test_the_mcp_adapters_tools_look_and_work_as_before():
    artifacts = []

    async def run(url, apply):
        async with connected(stock_server()) as session:
            state = await converse(url, apply(await load_mcp_tools(session)))
        artifacts.append(state["messages"][2].artifact["structured_content"]["item"])

    assert_govern_changes_nothing("langchain", STOCK_TURNS, run, called=["stock"] * 2)
    assert artifacts == ["nails"] * 2


async def test_the_mcp_adapters_tools_are_redacted_and_imported():
    executor = Executor(after=[lambda text: text.replace("ann@example.com", "[email]")])
    async with connected(stock_server()) as session:
        tools = await load_mcp_tools(session)
        with ScriptedModel(STOCK_TURNS) as server:
            await converse(server.url, govern(tools, "langchain", executor=executor))
        result = await Executor().run(import_tools(tools, "langchain")["stock"], {"item": "nails"})
    assert ["[email]" in each.text for each in server.requests[-1].results] == [True, True]
    assert "ann@" not in json.dumps(server.requests[-1].body)
    assert json.loads(result.text)["item"] == "nails"
