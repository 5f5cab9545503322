"""Acts on a request's decision. A reviewer's edit is judged first, as a call of its own."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from toolhaft.concurrency import one_at_a_time
from toolhaft.errors import LimitReached, StoreError
from toolhaft.execution import asking
from toolhaft.execution.claim import Claim
from toolhaft.execution.failures import Refused
from toolhaft.execution.judging import Question, judge
from toolhaft.execution.routing import is_about_router, route
from toolhaft.execution.tickets import Ticket
from toolhaft.execution.validation import ValidCall, revalidate, validate
from toolhaft.store import ApprovalRequest
from toolhaft.store.votes import missing
from toolhaft.tools import Ask, Failure, ToolResult


async def redeem(call: ValidCall, ticket: Ticket) -> ToolResult:
    """Run the call on its approval, or say why not, or replay what came of it earlier."""
    ticket = await with_edit_judged(call, ticket)
    judged = ticket.request
    if judged.status in ("approved", "denied"):
        call.invocation.report_decision(judged)
    if judged.status not in ("approved", "running"):
        return ticket.result_without_running(call.spec)
    async with one_at_a_time(judged.id) as left_running:
        ticket = await ticket.refreshed()
        # An approval of other arguments than those that were judged waits for the next try.
        if ticket.request.status != "approved" or ticket.request.edit != judged.edit:
            return ticket.result_without_running(call.spec)
        try:
            approved = await _as_approved(call, ticket.request)
            await judge(approved)  # the question has its answer, but a rule may refuse the call by now
            return await Claim(approved, ticket).run(left_running)
        except Refused as refused:
            if (reopened := await _reopened(ticket, refused.failure)) is None:
                return replace(refused.result, request=judged)
    request = reopened.request
    shown = {"arguments": request.arguments, "summary": request.summary, "rule": request.rule}
    call.invocation.emit("approval.requested", request_id=request.id, **shown)
    return await redeem(call, await asking.ask_if_pending(call.invocation, reopened))


async def _reopened(ticket: Ticket, failure: Failure) -> Ticket | None:
    """The request with no votes and one more question, if a limit has come to ask since it was approved."""
    store, request = ticket.store, ticket.request
    ask = failure.exception.ask if isinstance(failure.exception, LimitReached) else None
    # An edit is held in the votes, and would be lost with them.
    if ask is None or request.edit is not None or (ask.rule or failure.rule) in {it.rule for it in request.asks}:
        return None
    question = Question([*request.asks, replace(ask, rule=ask.rule or failure.rule)])
    demands: dict[str, Any] = {"asks": list(map(asdict, question.asks)), "votes": []}
    return Ticket(store, await store.database.offload(store.ledger.revise, request, question.summary, **demands))


async def with_edit_judged(call: ValidCall, ticket: Ticket) -> Ticket:
    """The request, once any edit has been judged. The port is asked again if that leaves it pending."""
    earlier_edits: list[Any] = []
    while ticket.request.has_unjudged_edit:
        edit = ticket.request.edit
        is_last_try = len(earlier_edits) == asking.MAX_EDITS_IN_A_ROW
        try:
            ticket = await _under_rules_of_edit(call, ticket)
        except Refused as refused:
            ticket = await _returned(call, ticket, refused.failure)
            if is_last_try or edit in earlier_edits or ticket.request.has_unjudged_edit:
                raise Refused(replace(refused.result, request=ticket.request)) from None
        if is_last_try and ticket.request.status != "approved":
            failure = ToolResult.failure("denied", "The call was edited too many times.")
            raise Refused(replace(failure, request=ticket.request))
        earlier_edits.append(edit)
        ticket = await asking.ask_if_pending(call.invocation, ticket)
    return ticket


async def _under_rules_of_edit(call: ValidCall, ticket: Ticket) -> Ticket:
    """The request with the demands of the rules that the edited call meets, which its votes may not satisfy."""
    store, request = ticket.store, ticket.request
    edited = await _as_approved(call, request)
    answer = await judge(edited)
    asks = answer.asks if isinstance(answer, Question) else [Ask(rule=request.rule)]
    is_new = {ask.rule for ask in asks} - {ask.rule for ask in request.asks} - {request.rule}
    gives_grant = any(vote.remember for vote in request.votes)
    if request.decision and not (is_new or gives_grant) and not missing(asks, request.votes or [request.decision]):
        return ticket._replace(request=request.with_details(unjudged=False))  # nothing is worth a write
    as_read = edited.spec.arguments.masked(edited.parsed.dump())
    judged: dict[str, Any] = {"asks_of_edit": list(map(asdict, asks)), "edit_as_read": as_read}
    return ticket._replace(request=await store.database.offload(store.ledger.revise, request, **judged))


async def _returned(call: ValidCall, ticket: Ticket, failure: Failure) -> Ticket:
    """The request as it was first asked, with the reason why its edit cannot run."""
    # A limit, or a store that is down, is no fault of the edit, so the request waits as it is.
    if failure.kind == "limit" or isinstance(failure.exception, StoreError):
        return ticket
    store, request = ticket.store, ticket.request
    call.invocation.report_decision(request)
    undone: dict[str, Any] = {"votes": [], "asks_of_edit": None, "edit_as_read": None, "returned": failure.message}
    request = await store.database.offload(store.ledger.revise, request, **undone)
    call.invocation.emit("approval.returned", request_id=request.id, reason=failure.message, rule=failure.rule)
    return ticket._replace(request=request)


async def _as_approved(call: ValidCall, request: ApprovalRequest) -> ValidCall:
    """The call with the arguments that the reviewer approved."""
    router, details = call.invocation.router, request.details
    if router and is_about_router(call.invocation, request):
        named = _with_arguments_of(request, validate(router, details["source"]))
        call = validate(*await route(router, named.parsed.source, False))
    elif router and router.spec.guards and request.edit is not None:
        message = f"The guards of {router.name} cannot read an edit. Approve the call as it was made, or deny it."
        raise Refused(ToolResult.failure("blocked", message, rule=router.name))
    else:
        call = _with_arguments_of(request, call)
    call.request, call.invocation.idempotency_key = request, details["idempotency_key"]
    if not call.ctx.has_roles:
        call.ctx.roles = request.roles
    return call


def _with_arguments_of(request: ApprovalRequest, call: ValidCall) -> ValidCall:
    original, edit = request.original_arguments, request.edit
    # A default that is made afresh on each call, such as a time, must be the one that the reviewer saw.
    call = revalidate(call, request.details["source"], original, original if edit is None else edit)
    if edit is None and call.parsed.dump() != original:
        message = "The tool no longer reads these arguments as they were approved."
        raise Refused(ToolResult.failure("blocked", message, rule=request.rule))
    if edit is not None:  # a JSON Schema's password is plain text, unlike a SecretStr
        call.invocation.sent.reported = call.spec.arguments.masked(call.parsed.dump())
    return call
