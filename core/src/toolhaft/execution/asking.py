"""Finds or opens the request of a call, and gets its decision from the port."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from toolhaft.approval import ApprovalPort
from toolhaft.approval.ports import call_patiently
from toolhaft.concurrency import Driver
from toolhaft.errors import (
    ApprovalAlreadyDecided,
    ApprovalPending,
    SelfApproval,
    StoreError,
    ToolUsageError,
    UnknownRequest,
)
from toolhaft.execution.call import Call, mint_id
from toolhaft.execution.failures import hide, is_pause_signal
from toolhaft.store import ApprovalDecision, ApprovalRequest, Store, open_store
from toolhaft.tools import Ask
from toolhaft.tools.json_form import sendable

DEFAULT_EXPIRY_SECONDS = 72 * 3600

# Decisions taken ahead of a call, in a store that the call's own executor may not know. Oldest first.
_handed_over: dict[bytes, Store] = {}
_HANDOVERS_KEPT = 10_000


class Ticket(NamedTuple):
    """A request, and the store in which its approval is claimed."""

    store: Store
    request: ApprovalRequest
    pause: bool = False


async def find(call: Call) -> Ticket | None:
    keys, executor = call.keys, call.executor
    for store in dict.fromkeys(
        (_handed_over.pop(keys.call, None), executor.memory.store, executor.store_for(call.port))
    ):
        if store and store.database.exists() and (request := await call.driver.offload(store.ledger.find, keys)):
            return Ticket(store, request)
    return None


def hand_over(call: Call, ticket: Ticket) -> None:
    _handed_over[call.keys.call] = ticket.store
    if len(_handed_over) > _HANDOVERS_KEPT:
        _handed_over.pop(next(iter(_handed_over)), None)


async def open_request(call: Call, ask: Ask, ahead: bool) -> Ticket:
    """Record the question. An answer that is used at once needs no file, so its request stays in memory."""
    waits_in_store = hasattr(call.port, "store")
    lasting = ahead or waits_in_store or call.executor.has_own_store
    store = call.executor.store_for(call.port) if lasting else call.executor.memory.open()
    draft = _draft(call, ask)
    request = await call.driver.offload(store.ledger.open, draft, call.keys, waits_in_store)
    if request.id == draft.id:
        call.emit("approval.requested", request_id=request.id, arguments=request.arguments, summary=request.summary)
    return Ticket(store, request)


async def ask_for_call(call: Call, ticket: Ticket) -> Ticket:
    """Ask the port about a pending request, and park the request if there is no answer yet."""
    if call.port is None:
        return ticket
    try:
        with _clocks_stopped(call):
            request = await ask(call.port, ticket.store, ticket.request, call.driver)
    except ApprovalPending as pending:
        return (await _park(call, ticket))._replace(pause=pending.pause)
    except BaseException as error:
        if not is_pause_signal(error):
            raise
        ticket = await _park(call, ticket)
        # A resume would start an approved caller again, so its nested call is left pending.
        if any(ancestor.claimed for ancestor in call.ancestors()):
            return ticket
        raise
    return Ticket(ticket.store, request)


async def ask(port: ApprovalPort, store: Store, request: ApprovalRequest, driver: Driver) -> ApprovalRequest:
    """Get the port's decision into the store. Whatever is no decision is recorded as a denial."""
    try:
        decision = await driver.settle(call_patiently(port.request, request))
        if not isinstance(decision, ApprovalDecision):
            raise TypeError(f"the approval port gave a {type(decision).__name__}, not an ApprovalDecision")
    except (ApprovalPending, ApprovalAlreadyDecided, StoreError, ToolUsageError):
        raise
    except BaseException as error:
        hide(error, request.tool, "denied", "The approval port failed.")
        decision = ApprovalDecision.deny("The reviewer could not be asked.")
    return await driver.offload(_record, store, request.id, decision, getattr(port, "allow_self_approval", False))


def collect(port: ApprovalPort | None, store: Store, request: ApprovalRequest) -> ApprovalRequest:
    """A pending request, with any decision that was left for it in the port's own store. Nobody is asked."""
    if (other := getattr(port, "store", None)) is not None:
        with suppress(UnknownRequest):
            if decision := open_store(other).get(request.id).decision:
                return _record(store, request.id, decision, getattr(port, "allow_self_approval", False))
    return request


def _record(store: Store, request_id: str, decision: ApprovalDecision, allow_self: bool) -> ApprovalRequest:
    if (request := store.get(request_id)).status != "pending":
        return request
    try:
        return store.decide(request_id, decision, allow_self_approval=allow_self)
    except ApprovalAlreadyDecided:
        return store.get(request_id)
    except SelfApproval:
        return _record(store, request_id, ApprovalDecision.deny("Nobody may approve their own call."), allow_self)


async def _park(call: Call, ticket: Ticket) -> Ticket:
    if ticket.store is not call.executor.memory.store:
        await call.driver.offload(ticket.store.ledger.park, ticket.request.id)
        return ticket
    lasting = call.executor.store_for(call.port)
    request = await call.driver.offload(lasting.ledger.open, ticket.request, call.keys, True)
    ticket.store.ledger.forget(ticket.request.id)
    return Ticket(lasting, request)


@contextmanager
def _clocks_stopped(call: Call) -> Iterator[None]:
    with ExitStack() as stack:
        for ancestor in call.ancestors():
            if ancestor.stopwatch:
                stack.enter_context(ancestor.stopwatch.stopped())
        yield


def _draft(call: Call, ask: Ask) -> ApprovalRequest:
    ctx, now = call.ctx, time.time()
    details = {
        "description": call.spec.description,
        "schema": call.spec.schema,
        "edit_rules": call.spec.arguments.edit_rules,
        # Validators may change a value, so a resume starts from what the model sent.
        "source": call.parsed.source.decode(),
        "place": ctx.place,
        # The request's own columns hold text, and a host may number its users.
        "requester": [ctx.tenant, ctx.user],
        "idempotency_key": call.idempotency_key,
        "allow_self_approval": getattr(call.port, "allow_self_approval", False),
    }
    labels = (ctx.tenant, ctx.user, ctx.run_id, ctx.thread_id, ctx.call_id, ask.summary)
    tenant, user, run_id, thread_id, call_id, summary = (
        None if each is None else sendable(str(each)) for each in labels
    )
    return ApprovalRequest(
        id=f"req_{mint_id()}",
        tool=call.name,
        summary=summary,
        tenant=tenant,
        user=user,
        run_id=run_id,
        thread_id=thread_id,
        call_id=call_id,
        created_at=now,
        expires_at=now + (ask.expires_in or getattr(call.port, "expires_in", None) or DEFAULT_EXPIRY_SECONDS),
        arguments_json=json.dumps(call.parsed.dump(), ensure_ascii=False),
        details_json=json.dumps(details, default=str),
    )
