"""A guarded agent whose tools come from an MCP server, through langchain-mcp-adapters."""

import sys
from pathlib import Path

from langchain_mcp_adapters.client import MultiServerMCPClient

from toolhaft.guardian.langchain import create_agent

HANDBOOK = {"transport": "stdio", "command": sys.executable, "args": [str(Path(__file__).with_name("handbook.py"))]}


async def build(model, guardian=None):
    tools = await MultiServerMCPClient({"handbook": HANDBOOK}).get_tools()
    return create_agent(model, tools, name="researcher", guardian=guardian)
