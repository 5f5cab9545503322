from dataclasses import replace

from stand_in import StandIn
from user_agent import Agent

from toolhaft import default_executor
from toolhaft.integrations.claude_agent import claude_sdk_bridge
from toolhaft.integrations.claude_agent.integration import agent_options, converse
from toolhaft.testing.conformance import Conformance, UserBuiltConformance
from toolhaft.testing.conformance.approval import ApprovalChecks
from toolhaft.testing.conformance.context import ContextChecks
from toolhaft.testing.conformance.parked import ParkedChecks


class TestClaudeAgent(Conformance):
    target = "claude_agent"

    @classmethod
    def spoken_wires(cls):
        return ("anthropic",)

    async def run_agent(self, run):
        options = agent_options(run)
        return await converse(run, options, StandIn(options))


class TestThroughTheGate(ApprovalChecks, ParkedChecks, ContextChecks):
    target = "claude_agent"

    @classmethod
    def spoken_wires(cls):
        return ("anthropic",)

    async def run_agent(self, run):
        bridge = claude_sdk_bridge(run.registry, (run.executor or default_executor()).approval, executor=run.executor)
        gated = {
            "mcp_servers": {bridge.name: bridge.server},
            "can_use_tool": bridge.can_use_tool,
            "hooks": bridge.hooks,
        }
        options = replace(agent_options(run), allowed_tools=[], **gated)
        return await converse(run, options, StandIn(options))


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
