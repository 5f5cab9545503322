"""Pauses that nobody will resume: that of an agent inside a tool, and that of a run whose user has written again."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from workflows import Context

from toolhaft import ToolResult
from toolhaft.execution import left_pending, wrap_member

SUPPORTED = "llama-index-core>=0.14.26,<0.15 and llama-index-workflows>=2.26.1,<2.27"
WAITER_PREFIX = "toolhaft:"
_LOST = ToolResult.failure("outcome_unknown", "The chat went on before this call's result was kept. It may have run.")
_tools_around: ContextVar[int] = ContextVar("toolhaft_llamaindex_depth", default=0)


def watch_agents() -> None:
    for agent in (BaseWorkflowAgent, AgentWorkflow):
        wrap_member(agent, "_call_tool", _counted, supported=SUPPORTED)
        wrap_member(agent, "_init_context", _close_open_turn, supported=SUPPORTED)
    wrap_member(Context, "_workflow_run", _without_stopped_calls, supported=SUPPORTED)


def can_pause() -> bool:
    """Nobody reads the events of an agent that runs inside another's tool, so it would wait for ever."""
    return _tools_around.get() < 2


async def note_open_call(ctx: Context, call_id: str, request_id: str) -> None:
    await ctx.store.set(_key(call_id), request_id)


def _key(call_id: str | None) -> str:
    return f"toolhaft_open_{(call_id or '').encode().hex()}"  # the store reads a dot as a path


async def _counted(call_tool: Callable[..., Any], *args: Any, **options: Any) -> Any:
    token = _tools_around.set(_tools_around.get() + 1)
    try:
        return await call_tool(*args, **options)
    finally:
        _tools_around.reset(token)


def _without_stopped_calls(run: Callable[..., Any], ctx: Any, workflow: Any, start_event: Any, **options: Any) -> Any:
    """A new run would deliver the calls of one that was stopped in a pause, and take their results for its own."""
    if isinstance(workflow, BaseWorkflowAgent | AgentWorkflow) and start_event is not None and not ctx.is_running:
        workers = ctx._face.to_dict(include_state=False)["workers"].values()
        if any(each["waiter_id"].startswith(WAITER_PREFIX) for one in workers for each in one["collected_waiters"]):
            saved = {**ctx.to_dict(), "workers": {}, "is_running": False}
            ctx._face = Context.from_dict(workflow, saved, ctx._face._serializer)._face
    return run(ctx, workflow, start_event, **options)


async def _close_open_turn(start: Callable[..., Any], agent: Any, ctx: Context, event: Any) -> None:
    """A new run would send the paused turn with no results, which providers refuse, and so would every later run."""
    await start(agent, ctx, event)
    turn: list[ChatMessage] = await ctx.store.get("scratchpad", None) or []
    calls = [block for message in turn[-1:] for block in message.blocks if isinstance(block, ToolCallBlock)]
    requests = [await ctx.store.get(_key(call.tool_call_id), None) for call in calls]
    if not any(requests):
        return
    results = [
        ChatMessage(
            role="tool",
            content=(left_pending(request_id) if request_id else _LOST).text,
            additional_kwargs={"tool_call_id": call.tool_call_id},
        )
        for call, request_id in zip(calls, requests, strict=True)
    ]
    await (await ctx.store.get("memory")).aput_messages([*turn, *results])
    await ctx.store.set("scratchpad", [])
