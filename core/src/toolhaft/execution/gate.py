"""The one gate: no approval, no run. A call passes its stages in the order that they are written here.

A stage that decides that the call will not run raises `Refused`.
"""

from __future__ import annotations

from collections.abc import Coroutine
from typing import Any

from toolhaft.concurrency import one_at_a_time
from toolhaft.errors import StoreError
from toolhaft.execution import asking
from toolhaft.execution.approved import redeem, with_edit_judged
from toolhaft.execution.failures import Refused, refusal_of
from toolhaft.execution.granted import use_grants, without_granted
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.judging import CLEARED, Cleared, Question, Spending, before_asking, judge
from toolhaft.execution.reporting import report_refusal, reported
from toolhaft.execution.routing import route
from toolhaft.execution.running import Execution
from toolhaft.execution.tickets import Ticket, Verdict
from toolhaft.execution.validation import ValidCall, validate
from toolhaft.tools import ToolResult


def handle(invocation: Invocation, raw: Any, strict: bool = False) -> Coroutine[Any, Any, ToolResult]:
    """Take one call from the model's arguments to its result."""
    if invocation.spec.router:
        return _route_and_handle(invocation, raw, strict)
    work = _validate_and_run(invocation, raw, strict)
    return reported(invocation, work) if invocation.executor.listeners else work


async def _route_and_handle(invocation: Invocation, raw: Any, strict: bool) -> ToolResult:
    try:
        routed = await route(invocation, raw, strict)
    except Refused as refused:
        return report_refusal(invocation, refused.result)
    return await handle(*routed)


async def _validate_and_run(invocation: Invocation, raw: Any, strict: bool) -> ToolResult:
    try:
        call = validate(invocation, raw, strict)
        return await (invocation.journal.once(call, _judge_and_run) if invocation.journal else _judge_and_run(call))
    except (Refused, StoreError) as error:
        return refusal_of(error, invocation.name)


async def _judge_and_run(call: ValidCall) -> ToolResult:
    has_rules = call.policies.reviewers or call.spec.callbacks.confirm
    standing = await _standing_of(call) if has_rules else CLEARED
    if isinstance(standing, Cleared):
        if (journal := call.invocation.journal) and journal.is_durable:
            await journal.note_start(call)
        if not (call.policies.spenders or standing.grants):
            return await Execution(call).run()
        try:
            return await _spend_and_run(call, standing)
        except Refused:
            # Another call has just used the budget up, or the grant was revoked, so a rule may now ask instead.
            standing = await _standing_of(call)
            if isinstance(standing, Cleared):
                raise
    elif isinstance(standing, Ticket) and standing.is_to_be_judged:
        await call.invocation.rebuild_context()
    await call.invocation.record_dispatchers()
    async with one_at_a_time(call.invocation.keys.call):
        return await redeem(call, await _decision_on(call, standing))


async def _standing_of(call: ValidCall) -> Ticket | Cleared | Question:
    """The request that the call already has. Only if it has none do the rules say whether it needs one."""
    if call.invocation.may_have_request and (ticket := await asking.find(call.invocation)) is not None:
        return ticket
    answer = await judge(call)
    return await without_granted(call, answer) if isinstance(answer, Question) else answer


async def _spend_and_run(call: ValidCall, cleared: Cleared) -> ToolResult:
    spending, execution = Spending(call), Execution(call)
    try:
        await spending.take()
        await use_grants(call, cleared.grants)
        return await execution.run()
    finally:
        if not execution.has_started:
            await spending.give_back()


async def _decision_on(call: ValidCall, standing: Ticket | Question, ahead: bool = False) -> Ticket:
    """The call's request, with the port's decision if it has one. Equal calls come here in turn, and ask once."""
    invocation = call.invocation
    # An equal call may have opened or answered the request while this one waited for its turn.
    if invocation.may_have_request and (ticket := await asking.find(invocation)) is not None:
        standing = ticket
    if isinstance(standing, Question):
        standing = await _open_request(call, standing, ahead)
    return await asking.ask_if_pending(invocation, standing)


async def _open_request(call: ValidCall, question: Question, ahead: bool) -> Ticket:
    if call.invocation.port is None:
        message = "The call needs a person's approval, and there is nobody to ask."
        raise Refused(ToolResult.failure("denied", message, rule=question.rule))
    await before_asking(call)
    await use_grants(call, question.grants)
    return await asking.open_request(call, question, ahead)


async def review(invocation: Invocation, raw: Any, strict: bool = False) -> Verdict:
    """Get the decision ahead of the call, for a framework's own gate. The call itself claims it."""
    try:
        invocation, raw, strict = await route(invocation, raw, strict)
        call = validate(invocation, raw, strict)
        standing = await _standing_of(call) if invocation.executor.may_ask(call.spec) else CLEARED
        if isinstance(standing, Cleared):
            return Verdict("run")
        async with one_at_a_time(invocation.keys.call):
            ticket = await with_edit_judged(call, await _decision_on(call, standing, ahead=True))
    except (Refused, StoreError) as error:
        result = report_refusal(invocation, refusal_of(error, invocation.name))
        return Verdict("blocked", result, rule=result.rule)
    asking.hand_over(invocation, ticket)
    if ticket.request.status == "denied":
        invocation.report_decision(ticket.request)
    return ticket.verdict


async def check(invocation: Invocation, raw: Any) -> Verdict:
    """What would happen to the call. Nothing is asked, counted or stored."""
    try:
        call = validate(*await route(invocation, raw, False))
        answer = await judge(call)
        if isinstance(answer, Question):
            answer = await without_granted(call, answer)
    except (Refused, StoreError) as error:
        result = refusal_of(error, invocation.name)
        return Verdict("blocked", result, rule=result.rule)
    return Verdict("run") if isinstance(answer, Cleared) else Verdict("ask", summary=answer.summary, rule=answer.rule)
