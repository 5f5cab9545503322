"""The one gate: no approval, no run. A call passes its stages in the order that they are written here."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager, nullcontext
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


async def handle(invocation: Invocation, raw: Any, strict: bool = False) -> ToolResult:
    """Take one call from the model's arguments to its result."""
    if invocation.spec.router:
        try:
            invocation, raw, strict = await route(invocation, raw, strict)
        except Refused as refused:
            return report_refusal(invocation, refused.result)
    work = _validate_and_run(invocation, raw, strict)
    return await (reported(invocation, work) if invocation.executor.listeners else work)


async def _validate_and_run(invocation: Invocation, raw: Any, strict: bool) -> ToolResult:
    try:
        call = validate(invocation, raw, strict)
        return await (invocation.journal.once(call, _admit_and_run) if invocation.journal else _admit_and_run(call))
    except Refused as refused:
        return refused.result
    except StoreError as error:
        return store_failure(error, invocation.name)


async def _admit_and_run(call: ValidCall) -> ToolResult:
    invocation = call.invocation
    policies = invocation.executor.rules.of_tool(call.spec)
    if policies.reviewers or call.spec.callbacks.confirm:
        async with _turn(call):
            if isinstance(admission := await _admit(call, ahead=False), Ticket):
                return await redeem(call, admission)
    execution = Execution(call, policies)
    if not policies.spenders:
        return await execution.run()
    await (spending := Spending()).take(call)
    result = await execution.run()
    if not execution.has_started(result):
        await spending.give_back()
    return result


async def _admit(call: ValidCall, ahead: bool) -> Allow | Ticket:
    """Leave to run unasked, or else the call's request, with the port's decision if it has one."""
    # Once a request exists only its decision counts, so the rules come second.
    if not (_may_have_request(call) and (ticket := await asking.find(call.invocation))):
        answer = await judge(call)
        if isinstance(answer, Question):
            answer = await without_granted(call, answer, use=not ahead)
        if isinstance(answer, Allow):
            return answer
        ticket = await _open_request(call, answer, ahead)
    return await asking.ask_if_pending(call.invocation, ticket)


async def _open_request(call: ValidCall, question: Question, ahead: bool) -> Ticket:
    if call.invocation.port is None:
        message = "The call needs a person's approval, and there is nobody to ask."
        raise Refused(ToolResult.failure("denied", message, rule=question.rule))
    await before_asking(call)
    return await asking.open_request(call, question, ahead)


def _may_have_request(call: ValidCall) -> bool:
    return call.invocation.may_have_been_seen and call.invocation.executor.may_ask(call.spec)


def _turn(call: ValidCall) -> AbstractAsyncContextManager[object]:
    """Makes equal calls in this process wait for each other, so that the reviewer is asked once."""
    return one_at_a_time(call.invocation.keys.call) if _may_have_request(call) else nullcontext()


async def review(invocation: Invocation, raw: Any, strict: bool = False) -> Verdict:
    """Get the decision ahead of the call, for a framework's own gate. The call itself claims it."""
    try:
        invocation, raw, strict = await route(invocation, raw, strict)
        call = validate(invocation, raw, strict)
        if not invocation.executor.may_ask(call.spec):
            return Verdict("run")
        async with _turn(call):
            if isinstance(admission := await _admit(call, ahead=True), Ticket):
                admission = await with_edit_judged(call, admission)
    except Refused as refused:
        return Verdict("blocked", report_refusal(invocation, refused.result))
    except StoreError as error:
        return Verdict("blocked", report_refusal(invocation, store_failure(error, invocation.name)))
    if isinstance(admission, Allow):
        return Verdict("run")
    asking.hand_over(invocation, admission)
    if admission.request.status == "denied":
        invocation.executor.decisions.report(invocation, admission.request)
    return admission.verdict


async def check(invocation: Invocation, raw: Any) -> Verdict:
    """What would happen to the call. Nothing is asked, counted or stored."""
    try:
        answer = await judge(call := validate(*await route(invocation, raw, False)))
        if isinstance(answer, Question):
            answer = await without_granted(call, answer, use=False)
    except Refused as refused:
        return Verdict("blocked", refused.result, rule=refused.result.rule)
    return Verdict("run") if isinstance(answer, Allow) else Verdict("ask", summary=answer.summary, rule=answer.rule)
