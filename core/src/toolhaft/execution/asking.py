"""Finds or opens the request of a call, and gets its decision from the port."""

from __future__ import annotations

import json
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from cachetools import LRUCache

from toolhaft.approval import ApprovalPort, PortSettings
from toolhaft.approval.ports import call_patiently, store_of
from toolhaft.concurrency import ForkSafeLock, settle
from toolhaft.errors import (
    ApprovalAlreadyDecided,
    ApprovalPending,
    InvalidArguments,
    SelfApproval,
    StoreError,
    ToolUsageError,
)
from toolhaft.execution.failures import Refused, is_pause_signal, unexpected
from toolhaft.execution.identity import mint_id
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.judging import Question
from toolhaft.execution.tickets import Ticket
from toolhaft.execution.validation import ValidCall
from toolhaft.store import ApprovalDecision, ApprovalRequest, Store, open_store
from toolhaft.store.votes import person
from toolhaft.tools import ToolResult
from toolhaft.tools.json_data import sendable

DEFAULT_EXPIRY_SECONDS = 72 * 3600
# A port that keeps giving edits that cannot run is a program, and asking it again would never end.
MAX_EDITS_IN_A_ROW = 5
_MAX_VOTERS = 50

# Decisions taken ahead of a call, in a store that the call's own executor may not know.
_handed_over: LRUCache[bytes, Store] = LRUCache(10_000)
_handover_lock = ForkSafeLock()


async def find(invocation: Invocation) -> Ticket | None:
    """The request that an earlier passage of this call has opened, or that a parked call which it repeats has."""
    for store in _stores_of(invocation):
        # A store of the first format knows a routed call by its router.
        for known_as in filter(None, (invocation, invocation.router)):
            if (request := await store.ledger.afind(known_as.keys)) is not None:
                return Ticket(store, request)
    return None


def _stores_of(invocation: Invocation) -> list[Store]:
    """The stores that may hold the call's request."""
    stores = [invocation.executor.memory.store, invocation.store]
    if _handed_over:
        with _handover_lock:
            stores.insert(0, _handed_over.pop(invocation.keys.call, None))
    return [store for store in dict.fromkeys(stores) if store and store.database.exists()]


def hand_over(invocation: Invocation, ticket: Ticket) -> None:
    with _handover_lock:
        _handed_over[invocation.keys.call] = ticket.store


async def open_request(call: ValidCall, question: Question, ahead: bool) -> Ticket:
    """Record the question. An answer that is used at once needs no file, so its request stays in memory."""
    invocation = call.invocation
    waits_in_store = store_of(invocation.port) is not None
    may_be_repeated = ahead or (invocation.journal is not None and invocation.journal.is_durable)
    may_give_grant = all(ask.remember for ask in question.asks)
    is_lasting = may_be_repeated or may_give_grant or waits_in_store or invocation.executor.has_own_store
    store = invocation.store if is_lasting else invocation.executor.memory.open()
    draft = _draft(call, question)
    request = await store.database.offload(store.ledger.open, draft, invocation.keys, waits_in_store)
    if request.id == draft.id:
        shown = {"arguments": request.arguments, "summary": request.summary, "rule": question.rule}
        invocation.emit("approval.requested", request_id=request.id, **shown)
    return Ticket(store, request)


async def ask_if_pending(invocation: Invocation, ticket: Ticket) -> Ticket:
    """Ask the port about a pending request, and park the request if there is no answer yet."""
    if invocation.port is None or not ticket.request.awaits_reviewer:
        return ticket
    callers = [ancestor.execution for ancestor in invocation.ancestors() if ancestor.execution]
    try:
        with ExitStack() as clocks:
            for caller in callers:
                if caller.stopwatch:
                    clocks.enter_context(caller.stopwatch.stopped())
            return Ticket(ticket.store, await ask(invocation.port, ticket.store, ticket.request))
    except ApprovalPending as pending:
        if pending.request and pending.request.votes != ticket.request.votes:
            ticket = await ticket.refreshed()
        return (await _park(invocation, ticket))._replace(pause=pending.pause)
    except BaseException as error:
        if not is_pause_signal(error):
            raise
        ticket = await _park(invocation, ticket)
        # A resume would start an approved caller again, so its nested call is left pending.
        if any(caller.call.request for caller in callers):
            return ticket
        raise


async def ask(port: ApprovalPort, store: Store, request: ApprovalRequest) -> ApprovalRequest:
    """Get the port's decision into the store. Whatever is no decision is recorded as a denial.

    An edit that does not fit the schema is not recorded. The port is asked again, with the reason as
    `request.returned`, and `Refused` is raised if that does not help.
    """
    reasons: list[str] = []
    while request.awaits_reviewer:
        decision = await _decision_of(port, request.with_details(returned=reasons[-1]) if reasons else request)
        try:
            answered = await store.database.offload(_record, store, request, decision, port)
        except InvalidArguments as error:
            if str(error) in reasons or len(reasons) == MAX_EDITS_IN_A_ROW:
                result = ToolResult.failure("invalid_arguments", f"The reviewer's edit does not fit: {error}", error)
                raise Refused(replace(result, request=request)) from None
            reasons.append(str(error))
            continue
        # A port is asked for further approvals only while each answer comes from someone new.
        if answered.awaits_reviewer and not _has_new_voter(request, answered):
            raise ApprovalPending(answered, pause=False)
        request = answered
    return request


def _has_new_voter(before: ApprovalRequest, after: ApprovalRequest) -> bool:
    new = {person(vote) for vote in after.votes} - {person(vote) for vote in before.votes} - {""}
    return bool(new) and len(after.votes) <= _MAX_VOTERS


async def _decision_of(port: ApprovalPort, request: ApprovalRequest) -> ApprovalDecision:
    try:
        decision = await settle(call_patiently(port.request, request))
        if not isinstance(decision, ApprovalDecision):
            raise TypeError(f"the approval port gave a {type(decision).__name__}, not an ApprovalDecision")
    except (ApprovalPending, ApprovalAlreadyDecided, StoreError, ToolUsageError):
        raise
    except BaseException as error:
        unexpected(error, request.tool, "denied", "The approval port failed.")
        return ApprovalDecision.deny("The reviewer could not be asked.")
    return decision


def collect(port: ApprovalPort | None, store: Store, request: ApprovalRequest) -> ApprovalRequest:
    """A pending request, with any decision that was left for it in the port's own store. Nobody is asked."""
    if (other := store_of(port)) is not None:
        listed = open_store(other).ledger.mirror(request)
        answers = listed.votes if listed.votes and listed.status != "denied" else [listed.decision]
        for answer in filter(None, answers):
            request = _record(store, request, answer, port)
    return request


def _record(
    store: Store, seen: ApprovalRequest, decision: ApprovalDecision, port: ApprovalPort | None
) -> ApprovalRequest:
    if (request := store.get(seen.id)).status != "pending" or decision in request.votes:
        return request
    try:
        allow_self = PortSettings.of(port).allow_self_approval
        return store.decide(seen.id, decision, allow_self_approval=allow_self, seen=seen)
    except ApprovalAlreadyDecided:
        return store.get(seen.id)
    except SelfApproval:
        return _record(store, seen, ApprovalDecision.deny("Nobody may approve their own call."), port)


async def _park(invocation: Invocation, ticket: Ticket) -> Ticket:
    store, request = ticket.store, ticket.request
    invocation.executor.decisions.expect(invocation, request)
    if store is not invocation.executor.memory.store:
        await store.database.offload(store.ledger.park, request.id)
        return ticket
    request = store.get(request.id)  # with any votes that it has had
    lasting = invocation.store
    moved = await lasting.database.offload(lasting.ledger.open, request, invocation.keys, True)
    store.ledger.forget(request.id)
    return Ticket(lasting, moved)


def _draft(call: ValidCall, question: Question) -> ApprovalRequest:
    invocation, ctx, now = call.invocation, call.ctx, time.time()
    settings = PortSettings.of(invocation.port)
    dispatchers = invocation.dispatchers()
    details = {
        "description": call.spec.description,
        "schema": call.spec.schema,
        "edit_rules": call.spec.arguments.edit_rules,
        # Validators may change a value, so a resume starts from what the model sent.
        "source": call.parsed.source.decode(),
        "place": ctx.place,
        # The request's own columns hold text, and a host may number its users.
        "requester": [ctx.tenant, ctx.user],
        "roles": list(ctx.roles),
        "idempotency_key": invocation.idempotency_key,
        "allow_self_approval": settings.allow_self_approval,
        "asks": [asdict(each) for each in question.asks],
        "router": invocation.router and _to_repeat(invocation),
        "dispatcher": _to_repeat(dispatchers[-1]) if dispatchers else None,
    }
    labels = (ctx.tenant, ctx.user, ctx.run_id, ctx.thread_id, ctx.call_id, question.summary)
    tenant, user, run_id, thread_id, call_id, summary = (
        None if each is None else sendable(str(each)) for each in labels
    )
    lifetimes = [each.expires_in for each in question.asks if each.expires_in]
    return ApprovalRequest(
        id=f"req_{mint_id()}",
        tool=call.spec.name,
        summary=summary,
        tenant=tenant,
        user=user,
        run_id=run_id,
        thread_id=thread_id,
        call_id=call_id,
        created_at=now,
        expires_at=now + min(lifetimes, default=settings.expires_in or DEFAULT_EXPIRY_SECONDS),
        arguments_json=json.dumps(call.parsed.dump(), ensure_ascii=False),
        details_json=json.dumps(details, default=str),
    )


def _to_repeat(invocation: Invocation) -> dict[str, Any]:
    """What it takes to make a call again with the same identity, through any router that the model named."""
    named, ctx = invocation.router or invocation, invocation.ctx
    return {"tool": named.name, "source": named.sent.source.decode(), "call_id": ctx.call_id, "place": ctx.place}
