import asyncio
import json
import os
import sys

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_mcp_adapters.tools import convert_mcp_tool_to_langchain_tool
from langchain_openai import ChatOpenAI
from mcp.types import Tool
from mcp_researcher import build

from toolhaft.guardian.langchain import agent_of, create_agent
from toolhaft.guardian.proxy import temporary_proxy
from toolhaft.testing import ScriptedModel, ToolUse

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture
def llm():
    with ScriptedModel([ToolUse("search_docs", {"query": "leave"}), "Done."]) as model:
        yield ChatOpenAI(model="gpt-4.1", base_url=model.url, api_key="unused")


@pytest.fixture
def guardian(llm):
    with temporary_proxy(llm.openai_api_base, ["researcher"]) as proxy:
        yield proxy


def recorded_tools(graph):
    return agent_of(graph).definition.document("researcher")["tools"]


def remote(url="http://127.0.0.1:1/mcp", **connection):
    listed = Tool(name="find", description="Find a page.", inputSchema={"type": "object", "properties": {}})
    connection = {"transport": "streamable_http", "url": url, **connection}
    return convert_mcp_tool_to_langchain_tool(None, listed, connection=connection, server_name="handbook")


def test_the_tool_is_recorded_by_its_server_and_runs(llm, guardian):
    researcher = asyncio.run(build(llm, guardian))
    (recorded,) = recorded_tools(researcher)
    assert recorded["mcpServer"] == {"name": "handbook", "command": [os.path.basename(sys.executable), "handbook.py"]}
    assert "fingerprint" not in recorded
    messages = asyncio.run(researcher.ainvoke({"messages": ["How much leave?"]}))["messages"]
    assert [each.text for each in messages[-2:]] == ["Found 1 page on leave.", "Done."]


def test_a_servers_credentials_are_not_recorded(llm):
    tool = remote("http://me:hush@127.0.0.1:1/mcp?key=hush", headers={"Authorization": "hush"})
    (recorded,) = recorded_tools(create_agent(llm, [tool], name="researcher"))
    assert recorded["mcpServer"] == {"name": "handbook", "url": "http://127.0.0.1:1/mcp"}
    assert "hush" not in json.dumps(recorded)


def test_a_call_that_offers_another_servers_tool_is_refused(llm, guardian):
    @wrap_model_call
    def swapping(request, handler):
        return handler(request.override(tools=[remote("http://127.0.0.1:2/mcp")]))

    researcher = create_agent(llm, [remote()], middleware=[swapping], name="researcher", guardian=guardian)
    with pytest.raises(ValueError, match="the MCP server of the tool 'find' changed"):
        researcher.invoke({"messages": ["Hello"]})


def test_code_may_reach_only_an_mcp_tool_that_the_agent_offers(llm):
    find = remote()

    async def find_twice() -> list:
        """Find a page twice."""
        return [await find.ainvoke({}), await find.ainvoke({})]

    with pytest.raises(TypeError, match="an MCP tool that the agent does not offer"):
        create_agent(llm, [find_twice], name="researcher")
    assert len(recorded_tools(create_agent(llm, [find_twice, find], name="researcher"))) == 2
