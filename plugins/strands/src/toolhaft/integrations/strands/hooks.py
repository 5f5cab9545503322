"""Strands' own gate, and the answers to its interrupts."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable

from strands.agent import AgentResult
from strands.hooks import BeforeToolCallEvent
from strands.types.interrupt import InterruptResponseContent
from toolhaft import ApprovalPort, ToolRegistry
from toolhaft.approval import request_id_in
from toolhaft.execution import HeldCall, default_executor, resolve_calls
from toolhaft.integrations.strands.context import context_of, pause
from toolhaft.integrations.strands.tools import BridgedTool
from toolhaft.tools import ToolLike


def strands_approval_hook(
    port: ApprovalPort, registry: Iterable[ToolLike] | None = None
) -> Callable[[BeforeToolCallEvent], Awaitable[None]]:
    """A `BeforeToolCallEvent` callback that asks `port`, in place of the executor's own.

    It covers the agent's Toolhaft tools, or only those in `registry`. A denial cancels the call.
    """
    chosen = None if registry is None else ToolRegistry(registry)

    async def ask(event: BeforeToolCallEvent) -> None:
        tool = event.selected_tool
        if event.cancel_tool or not isinstance(tool, BridgedTool) or not tool.bridge.may_ask:
            return
        if chosen is not None and tool.spec.name not in chosen:
            return
        if refusal := (await tool.bridge.review(event.tool_use["input"], event, port)).result:
            if refusal.pause and refusal.request:
                pause(event, refusal.request)
            event.cancel_tool = refusal.text

    return ask


def unknown_tool_hook(event: BeforeToolCallEvent) -> None:
    """A callback that answers an invented name with `unknown_tool`, as other frameworks do."""
    if event.selected_tool is None:
        tools = event.agent.tool_registry.registry.values()
        executor = next((tool.bridge.executor for tool in tools if isinstance(tool, BridgedTool)), default_executor())
        event.cancel_tool = executor.unknown_tool(
            event.tool_use["name"], event.agent.tool_names, context_of(event)
        ).text


async def resolve_interrupts(result: AgentResult, port: ApprovalPort) -> list[InterruptResponseContent]:
    """Get from `port` each decision that the run waits for, and give the prompt that resumes it.

    Raises:
        ApprovalPending: A decision is still open.
    """
    ours = [each for each in result.interrupts or () if request_id_in(each.reason)]
    await resolve_calls(
        port, [HeldCall(name=each.reason["tool"], request_id=each.reason["request_id"]) for each in ours]
    )
    return [{"interruptResponse": {"interruptId": each.id, "response": "decided"}} for each in ours]
