"""Runs a parked call outside the run that made it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from toolhaft.concurrency import one_at_a_time
from toolhaft.errors import StoreError, ToolUsageError, UnknownRequest
from toolhaft.execution import asking, gate
from toolhaft.execution.approved import redeem
from toolhaft.execution.failures import Refused, refusal_of
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.reporting import report_refusal, reported
from toolhaft.execution.routing import is_about_router, route
from toolhaft.execution.tickets import Ticket
from toolhaft.execution.validation import validate
from toolhaft.store import ApprovalRequest
from toolhaft.tools import ToolContext, ToolRegistry, ToolResult, ToolSpec
from toolhaft.tools.context import NO_CONTEXT

if TYPE_CHECKING:
    from toolhaft.execution.executor import Executor


async def resume(executor: Executor, registry: ToolRegistry, request_id: str, ctx: ToolContext | None) -> ToolResult:
    store, host = executor.store, (ctx or NO_CONTEXT).over(executor.host_context())
    try:
        request = await store.aget(request_id)
        if host.tenant is not None and str(host.tenant) != request.tenant:
            raise UnknownRequest(f"there is no request {request_id!r} for tenant {host.tenant!r}")
        if request.status == "pending":
            request = await store.database.offload(asking.collect, executor.approval, store, request)
        spec, made = _first_call(registry, request)
    except (Refused, StoreError) as error:
        return refusal_of(error, f"request {request_id}")
    invocation = Invocation(executor, spec, _requester(request, made, host), around=NO_CONTEXT)
    try:
        if not request.awaits_reviewer:
            await invocation.rebuild_context()
            if made == request.details.get("dispatcher"):
                # It starts from the top: its finished calls are replayed, and this one finds its decision.
                async with one_at_a_time(("dispatcher", store, request.run_id, made["call_id"])):
                    return await gate.handle(invocation, made["source"])
        invocation, source, _ = await route(invocation, made["source"], False)
    except Refused as refused:
        return report_refusal(invocation, refused.result)
    return await reported(invocation, _redeem(invocation, source, Ticket(store, request)))


def _first_call(registry: ToolRegistry, request: ApprovalRequest) -> tuple[ToolSpec, dict[str, Any]]:
    """The outermost call that led to the request, of those whose tools the registry has, and how it was made."""
    details = request.details
    own = {"tool": request.tool, "source": details["source"], "call_id": request.call_id, "place": request.place}
    calls = [made for made in (details.get("dispatcher"), details.get("router"), own) if made]
    for made in calls:
        candidates = list(registry)
        while candidates:
            for spec in candidates:
                if spec.name == made["tool"]:
                    return spec, made
            candidates = [spec.fallback for spec in candidates if spec.fallback]
    raise Refused(ToolResult.failure("unknown_tool", f"The registry has no tool named {calls[0]['tool']!r}."))


def _requester(request: ApprovalRequest, made: dict[str, Any], host: ToolContext) -> ToolContext:
    """The context that the call was made with. Whoever resumes it lends settings, and never roles."""
    tenant, user = request.details["requester"]
    return host.replace(
        tenant=tenant,
        user=user,
        roles=request.roles,
        run_id=request.run_id,
        thread_id=request.thread_id,
        call_id=made["call_id"],
        place=made["place"] and tuple(made["place"]),
        prompt=None,
        journal=None,
    )


async def _redeem(invocation: Invocation, source: Any, ticket: Ticket) -> ToolResult:
    try:
        if ticket.request.status == "running":  # if that is in this process, its result is worth waiting for
            async with one_at_a_time(ticket.request.id):
                ticket = await ticket.refreshed()
        if ticket.request.status == "denied":
            invocation.report_decision(ticket.request)
        if not ticket.is_to_be_judged:
            return ticket.result_without_running(invocation.spec)
        call = validate(invocation, source)
        await _require_same_call(invocation, ticket)
        return await redeem(call, ticket)
    except (Refused, StoreError) as error:
        return refusal_of(error, invocation.name)


async def _require_same_call(invocation: Invocation, ticket: Ticket) -> None:
    store, request = ticket.store, ticket.request
    digest = await store.database.offload(store.ledger.hidden_digest, request.id)
    if digest is None:
        raise ToolUsageError(f"request {request.id} was made with another store, and can only run from there")
    approved = invocation.router if invocation.router and is_about_router(invocation, request) else invocation
    if approved.name != request.tool:
        raise Refused(ToolResult.failure("blocked", f"The call no longer leads to {request.tool}.", rule=request.rule))
    if digest != store.sign(approved.keys.hidden):
        message = "The hidden arguments are not those that the call was approved with."
        raise Refused(ToolResult.failure("blocked", message, rule=request.rule))
