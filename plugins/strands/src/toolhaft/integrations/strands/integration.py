"""The plugin's hooks, and its compression entry point."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from strands import Agent
from strands.hooks import BeforeToolCallEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from toolhaft import (
    AgentRun,
    ApprovalPort,
    Executor,
    IntegrationBase,
    ToolContext,
    ToolSpec,
    current_context,
)
from toolhaft.execution import in_thread
from toolhaft.integrations.strands.adopt import adopt
from toolhaft.integrations.strands.context import context_of
from toolhaft.integrations.strands.hooks import strands_approval_hook, unknown_tool_hook
from toolhaft.integrations.strands.tools import strands_tool, strands_tools
from toolhaft.plugins import OptionalCompression, require

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression("toolhaft.integrations.strands.format:StrandsFormat", "toolhaft-strands[compression]")


class StrandsIntegration(IntegrationBase):
    """Exports `AgentTool`s. Its gate is a `BeforeToolCallEvent` callback."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return strands_tool(spec, executor=executor)

    def adopt_tool(self, tool: Any) -> Any:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext:
        return context_of(native)

    def bind_approval(self, port: ApprovalPort) -> Any:
        return strands_approval_hook(port)

    async def run_agent(self, run: AgentRun) -> str:
        agent = build_agent(run)
        if run.sync:
            result = await in_thread(agent, run.prompt, limits={"turns": run.max_turns})
        else:
            result = await agent.invoke_async(run.prompt, limits={"turns": run.max_turns})
        if result.stop_reason == "limit_turns":
            raise run.out_of_turns()
        for interrupt in result.interrupts or ():
            raise await run.paused_on(interrupt.reason["request_id"])
        return "".join(block.get("text", "") for block in result.message["content"])


INTEGRATION = StrandsIntegration()
"""The plugin's hooks, which its entry point names."""


def build_agent(run: AgentRun) -> Agent:
    """The agent that `toolhaft run` drives."""
    model = require("strands.models.openai", "toolhaft-strands[run]").OpenAIModel(
        client_args={"base_url": run.model_url, "api_key": run.api_key}, model_id=run.model, stream=run.stream
    )
    agent = Agent(
        model=model,
        tools=[*strands_tools(run.registry, executor=run.executor)],
        system_prompt=run.system,
        context_manager=False,
        callback_handler=None,
    )
    agent.hooks.add_callback(BeforeToolCallEvent, unknown_tool_hook)
    if run.compression:
        agent.add_middleware(InvokeModelStage.Input, strands_compress_middleware(run.compression))
    return agent


def strands_compress_middleware(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> Callable[[InvokeModelContext], Awaitable[InvokeModelContext]]:
    """A handler for `agent.add_middleware(InvokeModelStage.Input, ...)`. It leaves `agent.messages` alone."""
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    async def compress(call: InvokeModelContext) -> InvokeModelContext:
        ctx = current_context().over(ToolContext(thread_id=call.agent.session_id))
        messages = await compressor(call.messages, ctx, system=call.system_prompt, tools=call.tool_specs)
        return call.replace(messages=messages)

    return compress
