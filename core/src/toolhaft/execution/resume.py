"""Runs a parked call outside the run that made it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolhaft.concurrency import one_at_a_time, settle
from toolhaft.errors import ConfigError, StoreError, ToolUsageError, UnknownRequest
from toolhaft.execution import asking, gate
from toolhaft.execution.approved import redeem, result_without_running
from toolhaft.execution.asking import Ticket
from toolhaft.execution.failures import Refused, store_failure
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.reporting import report_refusal, reported
from toolhaft.execution.routing import route
from toolhaft.execution.validation import validate
from toolhaft.store import ApprovalRequest
from toolhaft.tools import ToolContext, ToolRegistry, ToolResult, ToolSpec, with_context
from toolhaft.tools.context import NO_CONTEXT

if TYPE_CHECKING:
    from toolhaft.execution.executor import Executor


async def resume(executor: Executor, registry: ToolRegistry, request_id: str, ctx: ToolContext | None) -> ToolResult:
    store = executor.store
    request = await store.aget(request_id)
    host = (ctx or NO_CONTEXT).over(executor.host_context())
    if host.tenant is not None and str(host.tenant) != request.tenant:
        raise UnknownRequest(f"there is no request {request_id!r} for tenant {host.tenant!r}")
    if request.status == "pending":
        request = await store.database.offload(asking.collect, executor.approval, store, request)
    details = request.details
    own = {"tool": request.tool, "source": details["source"], "call_id": request.call_id, "place": request.place}
    dispatcher = details.get("dispatcher")
    ways: list[dict[str, Any]] = [way for way in (dispatcher, details.get("router"), own) if way]
    found = [(way, spec) for way in ways if (spec := _find(registry, way["tool"]))]
    if not found:
        return ToolResult.failure("unknown_tool", f"The registry has no tool named {ways[0]['tool']!r}.")
    way, spec = found[0]
    requester = await _requester(executor, request, host)
    requester = requester.replace(call_id=way["call_id"], place=way["place"] and tuple(way["place"]))
    invocation = Invocation(executor, spec, requester, around=NO_CONTEXT)
    if way == dispatcher and (request.status != "pending" or request.has_unjudged_edit):
        # It starts from the top: its finished calls are replayed, and this one finds its decision.
        return await gate.handle(invocation, way["source"])
    try:
        invocation, source, _ = await route(invocation, way["source"], False)
    except Refused as refused:
        return report_refusal(invocation, refused.result)
    return await reported(invocation, _redeem(invocation, source, Ticket(store, request)))


async def _requester(executor: Executor, request: ApprovalRequest, host: ToolContext) -> ToolContext:
    """The context that the call was made with. Whoever resumes it lends settings, and never roles."""
    tenant, user = request.details["requester"]
    ids = {"tenant": tenant, "user": user, "run_id": request.run_id, "thread_id": request.thread_id, "journal": None}
    ctx = host.replace(roles=request.roles, prompt=None, **ids)
    if executor.context is None or (request.status == "pending" and not request.has_unjudged_edit):
        return ctx
    takes_two = with_context(executor.context) is executor.context
    rebuilt: Any = await settle(executor.context(tenant, user) if takes_two else executor.context(ctx))
    rebuilt = ToolContext(**rebuilt) if isinstance(rebuilt, Mapping) else rebuilt
    if not isinstance(rebuilt, ToolContext):
        raise ConfigError(f"the executor's context function must give a ToolContext, not a {type(rebuilt).__name__}")
    return rebuilt.replace(**ids).over(ctx)


async def _redeem(invocation: Invocation, source: Any, ticket: Ticket) -> ToolResult:
    store, request = ticket.store, ticket.request
    if request.status == "running":  # if that is in this process, its result is worth waiting for
        async with one_at_a_time(request.id):
            ticket = Ticket(store, request := await store.aget(request.id))
    if request.status != "approved" and not request.has_unjudged_edit:
        return result_without_running(invocation, ticket)
    try:
        call = validate(invocation, source)
        digest = await store.database.offload(store.ledger.hidden_digest, request.id)
        if digest is None:
            raise ToolUsageError(f"request {request.id} was made with another store, and can only run from there")
        if invocation.router and invocation.name != request.tool:
            return ToolResult.failure("blocked", f"The call no longer leads to {request.tool}.", rule=request.rule)
        if digest != store.sign(invocation.keys.hidden):
            message = "The hidden arguments are not those that the call was approved with."
            return ToolResult.failure("blocked", message, rule=request.rule)
        return await redeem(call, ticket)
    except Refused as refused:
        return refused.result
    except StoreError as error:
        return store_failure(error, invocation.name)


def _find(registry: ToolRegistry, name: str) -> ToolSpec | None:
    """The tool of that name, which may be another's fallback."""
    candidates = list(registry)
    while candidates:
        if found := next((spec for spec in candidates if spec.name == name), None):
            return found
        candidates = [spec.fallback for spec in candidates if spec.fallback]
    return None
