"""The plugin's hooks."""

from __future__ import annotations

from collections.abc import AsyncIterable
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, RunContext, Tool, UsageLimitExceeded, UsageLimits
from pydantic_ai.capabilities import HandleDeferredToolCalls
from toolhaft import AgentRun, ApprovalPort, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.approval import request_id_in
from toolhaft.errors import IntegrationError
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset, in_thread
from toolhaft.integrations.pydantic_ai.capabilities import ToolhaftResults
from toolhaft.integrations.pydantic_ai.context import TARGET, context_of
from toolhaft.integrations.pydantic_ai.deferred import pydantic_ai_approval
from toolhaft.integrations.pydantic_ai.governing.adopting import adopt
from toolhaft.integrations.pydantic_ai.history import COMPRESSION, pydantic_ai_compression
from toolhaft.integrations.pydantic_ai.tools import pydantic_ai_tool, tool_of
from toolhaft.plugins import require

_RUN = "toolhaft-pydantic-ai[run]"


class PydanticAIIntegration(IntegrationBase):
    """Exports `Tool`s. Its gate is a capability that answers deferred approvals."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Tool[Any]:
        return pydantic_ai_tool(spec, executor=executor)

    def adopt_tool(self, tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext:
        return ToolContext() if native is None else context_of(native)

    def bind_approval(self, port: ApprovalPort) -> HandleDeferredToolCalls[Any]:
        return pydantic_ai_approval(port)

    async def run_agent(self, run: AgentRun) -> str:
        agent = build_agent(run)
        options: dict[str, Any] = {
            "usage_limits": UsageLimits(request_limit=run.max_turns),
            "event_stream_handler": _drain if run.stream else None,
        }
        try:
            result = await (
                in_thread(lambda: agent.run_sync(run.prompt, **options))
                if run.sync
                else agent.run(run.prompt, **options)
            )
        except UsageLimitExceeded:
            raise run.out_of_turns() from None
        if isinstance(paused := result.output, DeferredToolRequests):
            for request_id in filter(None, map(request_id_in, paused.metadata.values())):
                raise await run.paused_on(request_id)
            raise IntegrationError("a tool deferred its own call, and only a host program can answer it")
        return str(result.output)


INTEGRATION = PydanticAIIntegration()
"""The plugin's hooks, which its entry point names."""


def build_agent(run: AgentRun) -> Agent[Any, Any]:
    """The agent that `toolhaft run` drives. With no port nobody would answer a pause, so the call is refused."""
    client = require("openai", _RUN).AsyncOpenAI(base_url=run.model_url, api_key=run.api_key)
    provider = require("pydantic_ai.providers.openai", _RUN).OpenAIProvider(openai_client=client)
    return Agent(
        require("pydantic_ai.models.openai", _RUN).OpenAIChatModel(run.model, provider=provider),
        name="toolhaft",
        instructions=run.system,
        tools=[tool_of(spec, run.executor, None) for spec in run.registry.for_target(TARGET)],
        output_type=[str, DeferredToolRequests],
        retries=run.max_turns,  # an invented name uses one up
        capabilities=[ToolhaftResults(), *([pydantic_ai_compression(run.compression)] if run.compression else [])],
    )


async def _drain(ctx: RunContext[Any], events: AsyncIterable[Any]) -> None:
    async for _ in events:
        pass
