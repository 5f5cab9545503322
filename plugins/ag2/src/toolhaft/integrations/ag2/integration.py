"""The plugin's hooks, and its compression entry point."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ag2 import Agent, MemoryStream, Middleware
from ag2.assembly import AssemblyPolicy
from ag2.context import ConversationContext
from ag2.events import BaseEvent
from ag2.middleware import BaseMiddleware
from ag2.tools.final import FunctionTool
from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.integrations.ag2.middleware import ag2_middleware
from toolhaft.integrations.ag2.pause import pending_requests
from toolhaft.integrations.ag2.tools import TARGET, AG2Call, ag2_tool, ag2_tools
from toolhaft.plugins import OptionalCompression, require

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression("toolhaft.integrations.ag2.history:AG2Format", "toolhaft-ag2[compression]")


class AG2Integration(IntegrationBase):
    """Exports `FunctionTool`s. `bind_approval` gives no gate: pass `ag2_tool(approval=...)`."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return ag2_tool(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext | None:
        """`native` is a `ToolCallEvent`, or that and its context as a pair."""
        if native is None:
            return None
        if not isinstance(native, AG2Call):
            native = AG2Call(*native) if isinstance(native, tuple) else AG2Call(native)
        event, context, place = native
        if context is None:
            return ToolContext(call_id=event.id, extras={TARGET: native})
        stream_id = str(context.stream.id)
        return ToolContext(
            run_id=stream_id,
            call_id=event.id,
            thread_id=stream_id,
            place=place or (repr(event.created_at), 0),
            # Not the variables, which a remote peer can set: hidden arguments are read from here.
            configurable=context.dependencies,
            state=context.variables,
            extras={TARGET: native},
        )

    async def run_agent(self, run: AgentRun) -> str:
        stream = MemoryStream()
        reply = await build_agent(run).ask(run.prompt, stream=stream)
        for request_id in await pending_requests(stream):
            raise await run.paused_on(request_id)
        return reply.body or ""


INTEGRATION = AG2Integration()
"""The plugin's hooks, which its entry point names."""


class _TurnLimit(BaseMiddleware):
    def __init__(self, event: BaseEvent, context: ConversationContext, run: AgentRun) -> None:
        super().__init__(event, context)
        self._run, self._turns = run, 0

    async def on_llm_call(self, call_next: Any, events: Any, context: ConversationContext) -> Any:
        self._turns += 1
        if self._turns > self._run.max_turns:
            raise self._run.out_of_turns()
        return await call_next(events, context)


def build_agent(run: AgentRun) -> Agent[Any]:
    """The agent that `toolhaft run` drives."""
    config = require("ag2.config.openai", "toolhaft-ag2[run]").OpenAIConfig(
        model=run.model, base_url=run.model_url, api_key=run.api_key, streaming=run.stream
    )
    tools = ag2_tools(run.registry, executor=run.executor)
    return Agent(
        "assistant",
        run.system or (),
        config=config,
        tools=tools,
        middleware=[Middleware(_TurnLimit, run=run), ag2_middleware(tools)],
        assembly=[ag2_compress_policy(run.compression, tools=tools)] if run.compression else (),
    )


def ag2_compress_policy(
    policy: CompressionPolicy,
    *,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
    tools: Iterable[FunctionTool] = (),
) -> AssemblyPolicy:
    """The last policy for `Agent(assembly=[...])`.

    AG2 does not show a policy the agent's `tools`; pass them to have them counted.
    """
    history = require("toolhaft.integrations.ag2.history", COMPRESSION.install)
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)
    assembly: AssemblyPolicy = history.CompressPolicy(compressor, [asdict(tool.schema.function) for tool in tools])
    return assembly
