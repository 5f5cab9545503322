"""Runs a parked call outside the run that made it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from toolhaft.concurrency import ASYNC
from toolhaft.errors import ToolUsageError, UnknownRequest
from toolhaft.execution import asking, gate, pipeline
from toolhaft.execution.asking import Ticket
from toolhaft.execution.call import Call
from toolhaft.execution.steps.report import report
from toolhaft.tools import ToolContext, ToolRegistry, ToolResult, ToolSpec
from toolhaft.tools.context import NO_CONTEXT

if TYPE_CHECKING:
    from toolhaft.execution.executor import Executor


async def resume(executor: Executor, registry: ToolRegistry, request_id: str, ctx: ToolContext | None) -> ToolResult:
    store = executor.store
    request = await store.aget(request_id)
    host = (ctx or NO_CONTEXT).over(executor.host_context())
    if host.tenant is not None and str(host.tenant) != request.tenant:
        raise UnknownRequest(f"there is no request {request_id!r} for tenant {host.tenant!r}")
    if (spec := _find(registry, request.tool)) is None:
        return ToolResult.failure("unknown_tool", f"The registry has no tool named {request.tool!r}.")
    if request.status == "pending":
        request = await ASYNC.offload(asking.collect, executor.approval, store, request)
    tenant, user = request.details["requester"]
    requester = host.replace(
        tenant=tenant,
        user=user,
        run_id=request.run_id,
        thread_id=request.thread_id,
        call_id=request.call_id,
        place=request.place,
        journal=None,
    )
    call = Call(executor, spec, request.details["source"], requester, ASYNC)
    call.around, call.journal = NO_CONTEXT, None
    return await report(partial(_redeem, Ticket(store, request)), call)


async def _redeem(ticket: Ticket, call: Call) -> ToolResult:
    store, request = ticket.store, ticket.request
    if request.status == "approved":
        if failure := call.accept(call.raw):
            return failure
        digest = await ASYNC.offload(store.ledger.hidden_digest, request.id)
        if digest is None:
            raise ToolUsageError(f"request {request.id} was made with another store, and can only run from there")
        if digest != store.sign(call.keys.hidden):
            return ToolResult.failure("blocked", "The hidden arguments are not those that the call was approved with.")
    return await gate.redeem(pipeline.running(call.spec.features | call.executor.features), call, ticket)


def _find(registry: ToolRegistry, name: str) -> ToolSpec | None:
    """The tool of that name, which may be another's fallback."""
    candidates = list(registry)
    while candidates:
        if found := next((spec for spec in candidates if spec.name == name), None):
            return found
        candidates = [spec.fallback for spec in candidates if spec.fallback]
    return None
