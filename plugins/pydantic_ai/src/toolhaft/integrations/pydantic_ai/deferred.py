"""Answers the approvals that a run has deferred."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext, ToolApproved, ToolCallPart, ToolDenied
from pydantic_ai.capabilities import HandleDeferredToolCalls
from toolhaft import ApprovalPending, ApprovalPort, ToolContext
from toolhaft.approval import request_id_in
from toolhaft.errors import ToolUsageError
from toolhaft.execution import HeldCall, left_pending, resolve_calls
from toolhaft.integrations.pydantic_ai.internals import can_end_paused


async def resolve_deferred(
    requests: DeferredToolRequests, port: ApprovalPort, *, run_id: str = ""
) -> DeferredToolResults:
    """Get from `port` a decision on each of `requests.approvals`, and give the results that resume the agent.

    `requests.calls` are left to the host. `run_id` names the run in requests about Pydantic AI's own tools.

    Raises:
        ApprovalPending: A decision is still open. No approval was used.
    """
    if not isinstance(requests, DeferredToolRequests):
        raise ToolUsageError(f"requests must be a paused run's DeferredToolRequests, not a {type(requests).__name__}")
    held = [_held(call, requests.metadata.get(call.tool_call_id, {}), run_id) for call in requests.approvals]
    verdicts = await resolve_calls(port, held, foreign_edits=True)
    answers: dict[str, ToolApproved | ToolDenied] = {}
    for call, its_held, verdict in zip(requests.approvals, held, verdicts, strict=True):
        # An edit of a Toolhaft call is in the store; as `override_args` it would be a new call.
        decision = verdict.request.decision if its_held.is_foreign and verdict.request else None
        edit = None if decision is None or decision.edited_args is None else dict(decision.edited_args)
        answers[call.tool_call_id] = (
            ToolDenied(verdict.result.text) if verdict.result else ToolApproved(override_args=edit)
        )
    return requests.build_results(approvals=answers)


def pydantic_ai_approval(port: ApprovalPort) -> HandleDeferredToolCalls[Any]:
    """A capability that asks `port` within the run.

    While a decision is open the calls stay deferred, or read `pending` if the run's output cannot hold them.
    """

    async def ask(native: RunContext[Any], requests: DeferredToolRequests) -> DeferredToolResults | None:
        run_id = native.run_id or ""
        if not can_end_paused(native):
            return await _resolve_each(requests, port, run_id)
        try:
            return await resolve_deferred(requests, port, run_id=run_id)
        except ApprovalPending:
            return None

    return HandleDeferredToolCalls(ask)


async def _resolve_each(requests: DeferredToolRequests, port: ApprovalPort, run_id: str) -> DeferredToolResults:
    results = DeferredToolResults()
    for call in requests.approvals:
        try:
            results.update(await resolve_deferred(replace(requests, approvals=[call]), port, run_id=run_id))
        except ApprovalPending as pending:
            if pending.request is None:
                raise
            results.approvals[call.tool_call_id] = ToolDenied(left_pending(pending.request.id).text)
    return results


def _held(call: ToolCallPart, metadata: dict[str, Any], run_id: str) -> HeldCall:
    ctx = ToolContext(run_id=run_id or None, call_id=call.tool_call_id)
    return HeldCall(name=call.tool_name, arguments=call.args, ctx=ctx, request_id=request_id_in(metadata))
