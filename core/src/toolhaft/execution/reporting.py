"""Tells the listeners that a call has started, how it was decided, and how it ended."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from toolhaft.approval import printable
from toolhaft.concurrency import ForkSafeLock
from toolhaft.errors import StoreError
from toolhaft.execution.events import Event
from toolhaft.execution.failures import is_pause_signal
from toolhaft.execution.identity import mint_id
from toolhaft.store import ApprovalRequest, Store
from toolhaft.store.decisions import when_decided
from toolhaft.tools import ToolContext, ToolResult

if TYPE_CHECKING:
    from toolhaft.execution.executor import Executor
    from toolhaft.execution.invocation import Invocation

_DECISIONS_REMEMBERED = 10_000


async def reported(invocation: Invocation, work: Awaitable[ToolResult]) -> ToolResult:
    invocation.emit("call.started", description=invocation.spec.description)
    started = time.perf_counter()
    try:
        result = await work
    except BaseException as error:
        invocation.emit("call.interrupted", paused=is_pause_signal(error), duration=time.perf_counter() - started)
        raise
    invocation.emit("call.finished", **outcome_of(result, time.perf_counter() - started, invocation.ctx, invocation))
    return result


def report_refusal(invocation: Invocation, result: ToolResult) -> ToolResult:
    """Report a call that ended before the executor was asked to run it, and give its result back."""
    invocation.emit("call.started", description=invocation.spec.description)
    invocation.emit("call.finished", **outcome_of(result, 0.0, invocation.ctx, invocation))
    return result


def report_unknown(executor: Executor, name: str, ctx: ToolContext, result: ToolResult) -> None:
    shown, passage = printable(str(name)[:64]), mint_id()
    executor.emit(Event.of("call.started", shown, ctx, {"description": ""}, id=passage))
    executor.emit(Event.of("call.finished", shown, ctx, outcome_of(result, 0.0, ctx), id=passage))


def outcome_of(
    result: ToolResult, duration: float, ctx: ToolContext, invocation: Invocation | None = None
) -> dict[str, Any]:
    sent = getattr(invocation, "sent", None)
    return {
        "ok": result.ok,
        "kind": result.error and result.error.kind,
        "rule": result.rule,
        "ran": getattr(invocation, "has_run", False),
        "replayed": result.replayed,
        "request_id": result.request and result.request.id,
        "duration": duration,
        "arguments": sent and sent.reported,
        "roles": list(ctx.roles),
        "result": result.text,
    }


class DecisionReports:
    """Reports each decision once, whether it is first seen in the store or by the call that it is about."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._told: LRUCache[str, object] = LRUCache(_DECISIONS_REMEMBERED)
        self._lock = ForkSafeLock()

    def expect(self, invocation: Invocation, request: ApprovalRequest) -> None:
        """Report the decision on a parked request as soon as this process records it."""
        if invocation.executor.listeners:
            blank = invocation.event("approval.decided")
            when_decided(request.id, lambda decided: self.tell(blank, decided))

    async def follow(self, store: Store, tenant: str | None) -> None:
        position = await store.database.offload(store.feed_position)
        while True:
            try:
                entries = await store.afeed(position, tenant=tenant, wait=60)
            except StoreError:  # it has waited a minute for the store to come back, and now waits again
                continue
            for entry in entries:
                position, request = entry.position, entry.request
                ids = {name: getattr(request, name) for name in ("run_id", "call_id", "thread_id", "tenant", "user")}
                self.tell(Event(type="approval.decided", name=request.tool, id=request.id, **ids), request)

    def tell(self, blank: Event, request: ApprovalRequest) -> None:
        answer = request.decision or next(reversed(request.votes), None)
        with self._lock:
            if not answer or self._told.get(request.id) == (request.status == "pending", answer):
                return
            self._told[request.id] = (request.status == "pending", answer)
        data = {"request_id": request.id, "rule": request.rule, **answer.to_dict(), "edited_args": request.shown_edit}
        data["reviewers"] = [vote.reviewer for vote in request.votes]
        event_type = "approval.decided" if request.decision else "approval.voted"
        self._emit(replace(blank, type=event_type, time=time.time(), data=data))
