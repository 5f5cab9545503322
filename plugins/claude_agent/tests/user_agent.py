"""A Claude Agent SDK client as a user builds it, from exported tools alone. A stand-in plays Claude Code."""

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server, tool
from stand_in import StandIn

from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "claude_agent"

    def forget_to_export(self, function):
        return [tool(function.__name__, function.__doc__, {"amount": int})(function)]

    def build(self, tools):
        run = self.run
        self.options = ClaudeAgentOptions(
            model=run.model,
            system_prompt=run.system,
            max_turns=run.max_turns,
            mcp_servers={"desk": create_sdk_mcp_server("desk", tools=tools)},
            allowed_tools=[f"mcp__desk__{each.name}" for each in tools],
            env={"ANTHROPIC_BASE_URL": self.root_url, "ANTHROPIC_API_KEY": run.api_key},
        )

    async def ask(self, prompt):
        async with ClaudeSDKClient(self.options, transport=StandIn(self.options)) as client:
            await client.query(prompt)
            result = [message async for message in client.receive_response()][-1]
        if result.is_error:
            raise RuntimeError(result.errors or result.subtype)
        return result.result
