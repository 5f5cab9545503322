from user_agent import Agent, converse

from toolhaft.integrations.mcp import server_of
from toolhaft.plugins import export_tools
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestMCP(Conformance):
    target = "mcp"

    async def run_agent(self, run):
        server = server_of(export_tools(run.registry, "mcp", executor=run.executor), "exported")
        return await converse(server, run, run.prompt)


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
