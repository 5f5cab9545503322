"""Answers the interruptions of a paused run."""

from __future__ import annotations

from typing import Any

from agents import FunctionTool, RunResult, RunResultStreaming, RunState, ToolApprovalItem

from toolhaft import ApprovalPort, ApprovalRequest, ToolContext
from toolhaft.errors import ToolUsageError
from toolhaft.execution import HeldCall, resolve_calls
from toolhaft.integrations.openai_agents.context import UpcomingCall
from toolhaft.integrations.openai_agents.internals import notes_of, paused_context
from toolhaft.integrations.openai_agents.tools import Invoker


async def resolve_interruptions(
    result: RunResult | RunResultStreaming | RunState[Any, Any], port: ApprovalPort, *, run_id: str = ""
) -> RunState[Any, Any]:
    """Get from `port` each decision that the run waits for, and give the state for `Runner.run(agent, state)`.

    A `RunState` is updated in place. `run_id` names the run in requests about the SDK's own tools.

    Raises:
        ApprovalPending: A decision is still open. The state is unchanged, and no approval was used.
        ToolUsageError: A decision edits the arguments of one of the SDK's own tools.
    """
    if not isinstance(result, RunResult | RunResultStreaming | RunState):
        raise ToolUsageError(f"result must be a RunResult or a RunState, not a {type(result).__name__}")
    state = result if isinstance(result, RunState) else result.to_state()
    items = state.get_interruptions()
    held = [_held(state, item, run_id) for item in items]
    verdicts = await resolve_calls(port, held)
    # The SDK never pauses a call again, so edits are judged now, unless the approval of its own tool has been used.
    if not any(call.is_foreign for call in held):
        edited = {
            index: call
            for index, (item, verdict) in enumerate(zip(items, verdicts, strict=True))
            if (call := _to_judge(state, item, verdict.request))
        }
        for index, verdict in zip(edited, await resolve_calls(port, list(edited.values())), strict=True):
            verdicts[index] = verdict
    for item, verdict in zip(items, verdicts, strict=True):
        if verdict.result:
            state.reject(item, rejection_message=verdict.result.text)
        else:
            state.approve(item)
    return state


def _to_judge(state: RunState[Any, Any], item: ToolApprovalItem, request: ApprovalRequest | None) -> HeldCall | None:
    """The call behind an edited request. Under another tenant or user it would be a new call, so it is left alone."""
    call = _with_its_tool(state, item) if request and request.has_unjudged_edit else None
    if call and call.ctx and request and [call.ctx.tenant, call.ctx.user] == request.details["requester"]:
        return call
    return None


def _invoker_of(item: ToolApprovalItem) -> Invoker | None:
    named = (it for it in item.agent.tools if isinstance(it, FunctionTool) and it.qualified_name == item.qualified_name)
    return next((tool.on_invoke_tool for tool in named if isinstance(tool.on_invoke_tool, Invoker)), None)


def _with_its_tool(state: RunState[Any, Any], item: ToolApprovalItem) -> HeldCall | None:
    if (invoker := _invoker_of(item)) is None:
        return None
    bridge = invoker.bridge
    return HeldCall(
        name=item.qualified_name or bridge.spec.name,
        arguments=item.arguments,
        ctx=bridge.context(UpcomingCall(paused_context(state, item), item.call_id or "")),
        spec=bridge.spec,
        executor=bridge.executor,
        strict=bridge.strict,
    )


def _held(state: RunState[Any, Any], item: ToolApprovalItem, run_id: str) -> HeldCall:
    call, name = UpcomingCall(paused_context(state, item), item.call_id or ""), item.qualified_name or "unknown"
    if call.request_id:
        return HeldCall(name=name, request_id=call.request_id)
    invoker = _invoker_of(item)
    # The SDK paused by itself, on arguments that are empty or not JSON.
    if invoker and not invoker.has_own_approval and (ours := _with_its_tool(state, item)):
        return ours
    place = (call.run.usage.requests, 0)
    ctx = ToolContext(run_id=run_id or notes_of(call.run).get("run"), call_id=call.call_id, place=place)
    return HeldCall(name=name, arguments=_arguments(item), ctx=ctx)


def _arguments(item: ToolApprovalItem) -> Any:
    """What the reviewer sees. A shell or patch call has no arguments but the item itself."""
    raw = item.raw_item if isinstance(item.raw_item, dict) else item.raw_item.model_dump(mode="json", exclude_none=True)
    return raw.get("arguments", raw)
