"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from claude_agent_sdk import CanUseTool, ClaudeAgentOptions, ClaudeSDKClient, ResultMessage, SdkMcpTool, Transport

from toolhaft import AgentRun, ApprovalPort, Executor, IntegrationBase, IntegrationError, ToolContext, ToolSpec
from toolhaft.integrations.claude_agent.permissions import can_use_tool
from toolhaft.integrations.claude_agent.tools import (
    DEFAULT_SERVER,
    TARGET,
    claude_name,
    claude_sdk_server,
    claude_sdk_tool,
)


class ClaudeAgentIntegration(IntegrationBase):
    """Exports `SdkMcpTool`s. Its gate is a `can_use_tool` callback."""

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> SdkMcpTool[Any]:
        return claude_sdk_tool(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext:
        """Takes the context that one of our servers or gates has made, or the SDK's `ToolPermissionContext`."""
        if isinstance(native, ToolContext):
            return native
        return ToolContext(call_id=getattr(native, "tool_use_id", None), extras={TARGET: native})

    def bind_approval(self, port: ApprovalPort) -> CanUseTool:
        return can_use_tool(port, ())

    async def run_agent(self, run: AgentRun) -> str:
        return await converse(run, agent_options(run))


INTEGRATION = ClaudeAgentIntegration()
"""The plugin's hooks, which its entry point names."""


def agent_options(run: AgentRun) -> ClaudeAgentOptions:
    """Claude Code with the run's tools alone: none of its own, and nothing from the machine's settings."""
    if run.compression:
        raise IntegrationError("Claude Code keeps its history to itself, so it cannot be compressed")
    env = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    # The run's key is for the run's endpoint, and the user's Anthropic credentials are for Anthropic.
    if run.model_url:
        env["ANTHROPIC_BASE_URL"] = run.model_url.rstrip("/").removesuffix("/v1")
        env["ANTHROPIC_API_KEY"] = run.api_key or "unused"
        env |= dict.fromkeys(("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN"), "")
        env |= dict.fromkeys((f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")), "")
    return ClaudeAgentOptions(
        model=run.model,
        system_prompt=run.system,
        max_turns=run.max_turns,
        tools=[],
        setting_sources=[],
        strict_mcp_config=True,
        mcp_servers={DEFAULT_SERVER: claude_sdk_server(run.registry, executor=run.executor)},
        # The executor asks, which works whether or not Claude Code sends call ids.
        allowed_tools=[claude_name(DEFAULT_SERVER, spec.portable_name) for spec in run.registry.for_target(TARGET)],
        include_partial_messages=run.stream,
        verbatim_prompts=True,
        env=env,
    )


async def converse(run: AgentRun, options: ClaudeAgentOptions, transport: Transport | None = None) -> str:
    """Send the prompt, and give the final answer."""
    async with ClaudeSDKClient(options, transport=transport) as client:
        await client.query(run.prompt)
        results = [message async for message in client.receive_response() if isinstance(message, ResultMessage)]
    if not results:
        raise IntegrationError("Claude Code ended without a result")
    if (result := results[0]).subtype == "error_max_turns":
        raise run.out_of_turns()
    if result.is_error:
        raise IntegrationError(
            f"Claude Code failed: {'; '.join(result.errors or ()) or result.result or result.subtype}"
        )
    return result.result or ""
