"""The one gate: no approval, no run; and one approval, one run."""

from __future__ import annotations

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from toolhaft.concurrency import alone
from toolhaft.errors import StoreError
from toolhaft.execution import asking
from toolhaft.execution.asking import Ticket
from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.failures import hide, is_pause_signal, logger
from toolhaft.execution.journal import retyped
from toolhaft.execution.steps.guards import run_guards
from toolhaft.store import ApprovalRequest
from toolhaft.tools import Ask, ToolResult

_RECORD_DELAYS = (0.1, 0.5, 2, 5)


class Verdict(NamedTuple):
    """What the gate says of a call that has not been run."""

    outcome: Literal["run", "ask", "blocked"]
    result: ToolResult | None = None
    """What the model should read in place of running the call: a refusal, or `pending`."""
    request: ApprovalRequest | None = None
    summary: str | None = None


async def gate(proceed: Proceed, call: Call) -> ToolResult:
    """The step for a tool that has a confirm rule."""
    try:
        async with alone(call.keys.call, call.driver):
            if call.hidden:  # the host's own objects, which may change while the reviewer thinks
                with suppress(TypeError):  # a read-only mapping, say, which cannot be copied
                    call.hidden = deepcopy(call.hidden)
            found = await _consult(call, ahead=False)
            if isinstance(found, Ticket):
                return await redeem(proceed, call, found)
    except StoreError as error:
        return store_failure(call, error)
    return found or await proceed(call)


async def review(call: Call) -> Verdict:
    """Get the decision ahead of the call, for a framework's own gate. The call itself claims it."""
    if failure := call.accept(call.raw, call.strict):
        return Verdict("blocked", failure)
    if not call.spec.confirm:
        return Verdict("run")
    try:
        async with alone(call.keys.call, call.driver):
            found = await _consult(call, ahead=True)
    except StoreError as error:
        found = store_failure(call, error)
    if not isinstance(found, Ticket):
        return Verdict("blocked", found) if found else Verdict("run")
    asking.hand_over(call, found)
    return verdict_on(found)


async def check(call: Call) -> Verdict:
    """What would happen to the call. Nothing is asked, counted or stored."""
    failure = call.accept(call.raw, call.strict) or await run_guards(call) or call.executor.counts.take(call, dry=True)
    answer = failure or await _apply_rule(call)
    if isinstance(answer, Ask):
        return Verdict("ask", summary=answer.summary)
    return Verdict("blocked", answer) if answer else Verdict("run")


def verdict_on(ticket: Ticket) -> Verdict:
    request = ticket.request
    if request.status == "pending":
        result = ToolResult.failure(
            "pending",
            f"The call has not run. It is waiting for a person's approval as request {request.id}; "
            "do not make it again.",
        )
    elif request.status == "expired":
        result = ToolResult.failure("denied", "The approval request expired, so the call did not run.")
    elif request.status == "denied":
        reason = request.decision.reason if request.decision else None
        result = ToolResult.failure("denied", f"The call was denied: {reason}" if reason else "The call was denied.")
    else:
        return Verdict("run", None, request, request.summary)
    result.request, result.pause = request, ticket.pause and request.status == "pending"
    return Verdict("ask" if request.status == "pending" else "blocked", result, request, request.summary)


def store_failure(call: Call, error: StoreError) -> ToolResult:
    return hide(error, call.name, "blocked", "The approval store is unavailable, so the tool was not run.")


async def _consult(call: Call, ahead: bool) -> Ticket | ToolResult | None:
    """The call's request, a refusal, or None if it needs no approval."""
    # Once a request exists only its decision counts, so the rule comes second.
    if (ticket := await asking.find(call)) is None:
        answer = await run_guards(call) or await _apply_rule(call)
        if isinstance(answer, ToolResult) or (ahead and answer is None):
            return answer
        if (over := call.executor.counts.take(call)) or answer is None:
            return over
        if call.port is None:
            return ToolResult.failure("denied", "The call needs a person's approval, and there is nobody to ask.")
        ticket = await asking.open_request(call, answer, ahead)
        call.guarded = True
    if ticket.request.status == "pending":
        ticket = await asking.ask_for_call(call, ticket)
    return ticket


async def _apply_rule(call: Call) -> Ask | ToolResult | None:
    answer = call.spec.confirm
    for rule in call.spec.callbacks["confirm"]:
        try:
            answer = await call.driver.settle(rule(call.inputs.view(), call.ctx))
        except BaseException as error:
            return hide(error, call.name, "denied", "The tool's approval rule failed, so the tool was not run.")
    # Only a plain False skips the question: a rule that forgets to return must not let the call through.
    return None if answer is False else answer if isinstance(answer, Ask) else Ask()


async def redeem(proceed: Proceed, call: Call, ticket: Ticket) -> ToolResult:
    """Act on a request: refuse, replay, or claim its approval and run."""
    store, request, driver = ticket.store, ticket.request, call.driver
    call.request = request
    if request.decision and request.status in ("approved", "denied"):
        told = {**request.decision.to_dict(), "edited_args": _edit_as_told(call, request)}
        call.emit("approval.decided", request_id=request.id, **told)
    if refusal := verdict_on(ticket).result:
        return refusal
    async with alone(request.id, driver):
        if not call.guarded:
            request = await driver.offload(store.get, request.id)
        if request.status == "approved":
            # A guard may relent, but arguments that do not fit never will: those use the approval up.
            unfit = _adopt_approved_arguments(call, request)
            if not unfit and not call.guarded and (blocked := await run_guards(call)):
                if not (request.decision and request.decision.edited_args is not None):
                    return replace(blocked, request=request)
                unfit = blocked
            if await driver.offload(store.ledger.claim, request.id):
                return await _run_claimed(proceed, call, Ticket(store, request), unfit)
            request = await driver.offload(store.get, request.id)
    return verdict_on(Ticket(store, request)).result or _replay(call, request)


def _edit_as_told(call: Call, request: ApprovalRequest) -> Any:
    """A copy of the reviewer's edit for the model and the listeners, without any secret that was typed into it."""
    edit = request.decision.edited_args if request.decision else None
    return None if edit is None else call.spec.arguments.masked(edit)


def _adopt_approved_arguments(call: Call, request: ApprovalRequest) -> ToolResult | None:
    if request.decision and request.decision.edited_args is not None:
        call.guarded = False
        return call.accept_shown(request.decision.edited_args, request.arguments)
    approved = request.arguments
    if call.parsed.dump() == approved:
        return None
    # A default that is made afresh on each call, such as a time, must be the one that the reviewer saw.
    call.guarded = False
    if call.accept_shown(approved, approved) or call.parsed.dump() != approved:
        return ToolResult.failure("blocked", "The tool no longer reads these arguments as they were approved.")
    return None


async def _run_claimed(proceed: Proceed, call: Call, ticket: Ticket, unfit: ToolResult | None) -> ToolResult:
    ledger, request = ticket.store.ledger, ticket.request
    call.claimed = True
    try:
        result = unfit or await proceed(call)
    except BaseException as error:
        if is_pause_signal(error):
            await call.driver.offload(ledger.release, request.id)
        raise
    if request.decision and (edit := request.decision.edited_args) is not None:
        told = json.dumps(_edit_as_told(call, request), ensure_ascii=False)
        result = result.noted(f"A reviewer changed the arguments to {told}")
        result.edited_args = edit
    # The tool has run, so its caller gets the result even if the store stays down.
    for delay in (*_RECORD_DELAYS, None):
        try:
            request = await call.driver.offload(ledger.finish, request, result)
            break
        except StoreError:
            if delay is None:
                logger.exception("%s: the result of request %s could not be recorded", call.name, request.id)
            else:
                await call.driver.sleep(delay)
    result.request = result.request or request
    return result


def _replay(call: Call, request: ApprovalRequest) -> ToolResult:
    if recorded := request.result:
        result = retyped(recorded, call.spec).noted("Replayed: this call ran earlier, and was not run again.")
    else:
        result = ToolResult.failure(
            "outcome_unknown",
            "The call was started earlier and has no recorded result. It may still be running, "
            f"or may have been interrupted, so it was not run again. A person must check request {request.id}.",
        )
    result.request = request
    return result
