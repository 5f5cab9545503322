"""The one gate: no approval, no run. A call passes its stages in the order that they are written here."""

from __future__ import annotations

from collections.abc import Coroutine
from typing import Any

from toolhaft.concurrency import one_at_a_time
from toolhaft.errors import StoreError
from toolhaft.execution import asking
from toolhaft.execution.approved import redeem, with_edit_judged
from toolhaft.execution.asking import Ticket, Verdict
from toolhaft.execution.failures import Refused, store_failure
from toolhaft.execution.granted import without_granted
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.judging import Question, Spending, before_asking, judge
from toolhaft.execution.policy import Allow
from toolhaft.execution.reporting import report_refusal, reported
from toolhaft.execution.routing import route
from toolhaft.execution.running import Execution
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
        return await (invocation.journal.once(call, _admit_and_run) if invocation.journal else _admit_and_run(call))
    except Refused as refused:
        return refused.result
    except StoreError as error:
        return store_failure(error, invocation.name)


async def _admit_and_run(call: ValidCall) -> ToolResult:
    policies = call.invocation.executor.rules.of_tool(call.spec)
    if (policies.reviewers or call.spec.callbacks.confirm) and not isinstance(need := await _need_of(call), Allow):
        async with one_at_a_time(call.invocation.keys.call):
            return await redeem(call, await _decision_on(call, need))
    execution, journal = Execution(call, policies), call.invocation.journal
    if journal and journal.is_durable:
        await journal.note_start(call)
    if not policies.spenders:
        return await execution.run()
    await (spending := Spending()).take(call)
    result = await execution.run()
    if not execution.has_started(result):
        await spending.give_back()
    return result


async def _need_of(call: ValidCall, ahead: bool = False) -> Allow | Question | Ticket:
    """Nothing, a question that is yet to be asked, or the request that the call already has."""
    invocation = call.invocation
    # Once a request exists only its decision counts, so the rules come second.
    may_have_request = invocation.may_have_been_seen and invocation.executor.may_ask(call.spec)
    if may_have_request and (ticket := await asking.find(invocation)):
        return ticket
    answer = await judge(call)
    return await without_granted(call, answer, use=not ahead) if isinstance(answer, Question) else answer


async def _decision_on(call: ValidCall, need: Question | Ticket, ahead: bool = False) -> Ticket:
    """The call's request, with the port's decision if it has one. Equal calls come here in turn, and ask once."""
    invocation = call.invocation
    # An equal call may have opened or answered the request while this one waited for its turn.
    found = await asking.find(invocation) if invocation.may_have_been_seen else None
    ticket = found or (need if isinstance(need, Ticket) else await _open_request(call, need, ahead))
    return await asking.ask_if_pending(invocation, ticket)


async def _open_request(call: ValidCall, question: Question, ahead: bool) -> Ticket:
    if call.invocation.port is None:
        message = "The call needs a person's approval, and there is nobody to ask."
        raise Refused(ToolResult.failure("denied", message, rule=question.rule))
    await before_asking(call)
    return await asking.open_request(call, question, ahead)


async def review(invocation: Invocation, raw: Any, strict: bool = False) -> Verdict:
    """Get the decision ahead of the call, for a framework's own gate. The call itself claims it."""
    try:
        invocation, raw, strict = await route(invocation, raw, strict)
        call = validate(invocation, raw, strict)
        if not invocation.executor.may_ask(call.spec):
            return Verdict("run")
        if isinstance(need := await _need_of(call, ahead=True), Allow):
            return Verdict("run")
        async with one_at_a_time(invocation.keys.call):
            ticket = await with_edit_judged(call, await _decision_on(call, need, ahead=True))
    except Refused as refused:
        return Verdict("blocked", report_refusal(invocation, refused.result))
    except StoreError as error:
        return Verdict("blocked", report_refusal(invocation, store_failure(error, invocation.name)))
    asking.hand_over(invocation, ticket)
    if ticket.request.status == "denied":
        invocation.executor.decisions.report(invocation, ticket.request)
    return ticket.verdict


async def check(invocation: Invocation, raw: Any) -> Verdict:
    """What would happen to the call. Nothing is asked, counted or stored."""
    try:
        answer = await judge(call := validate(*await route(invocation, raw, False)))
        if isinstance(answer, Question):
            answer = await without_granted(call, answer, use=False)
    except Refused as refused:
        return Verdict("blocked", refused.result, rule=refused.result.rule)
    return Verdict("run") if isinstance(answer, Allow) else Verdict("ask", summary=answer.summary, rule=answer.rule)
