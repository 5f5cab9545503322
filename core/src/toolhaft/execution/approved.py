"""Acts on a request's decision: one approval gives one run, and is not spent on a tool that did not start."""

from __future__ import annotations

import asyncio
import json
import threading
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from toolhaft.concurrency import detach, fulfil, one_at_a_time, run_blocking, sleep
from toolhaft.errors import StoreError
from toolhaft.execution import asking
from toolhaft.execution.asking import Ticket
from toolhaft.execution.failures import Refused, is_pause_signal, logger
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.journal import retyped
from toolhaft.execution.judging import Question, Spending, judge
from toolhaft.execution.policy import Allow
from toolhaft.execution.running import Execution
from toolhaft.execution.validation import ValidCall, revalidate
from toolhaft.store import ApprovalRequest, Store
from toolhaft.store.votes import missing
from toolhaft.tools import Ask, ToolResult

_RECORD_DELAYS = (0.1, 0.5, 2, 5)


async def redeem(call: ValidCall, ticket: Ticket) -> ToolResult:
    """Refuse, replay, or claim the approval and run."""
    ticket = await with_edit_judged(call, ticket)
    try:
        return await _act_on(call, ticket)
    except Refused as refused:
        return replace(refused.result, request=ticket.request)


async def with_edit_judged(call: ValidCall, ticket: Ticket) -> Ticket:
    """Judge a reviewer's edit as a call of its own, and ask again if it is refused or needs more approvals."""
    edits: list[Any] = []
    while ticket.request.has_unjudged_edit:
        edit = ticket.request.edit
        ticket, refusal = await _judge_edit(call, ticket)
        if len(edits) == asking.MAX_EDITS_IN_A_ROW or (refusal and (edit in edits or ticket.request.has_unjudged_edit)):
            failure = refusal or ToolResult.failure("denied", "The call was edited too many times.")
            raise Refused(replace(failure, request=ticket.request))
        edits.append(edit)
        ticket = await asking.ask_if_pending(call.invocation, ticket)
    return ticket


async def _judge_edit(call: ValidCall, ticket: Ticket) -> tuple[Ticket, ToolResult | None]:
    """Hold the request to the rules that the edited call meets, or return it to its reviewers with the refusal."""
    store, request, invocation = ticket.store, ticket.request, call.invocation
    try:
        edited, answer = await _judged(call, request)
    except Refused as refused:
        refusal, error = replace(refused.result, request=request), refused.result.error
        # A limit, or a store that is down, is no fault of the edit, so the request waits as it is.
        if error is None or error.kind == "limit" or isinstance(error.exception, StoreError):
            return ticket, refusal
        invocation.executor.decisions.report(invocation, request)
        request = await store.database.offload(
            store.ledger.revise, request, votes=[], edit_as_read=None, returned=error.message
        )
        invocation.emit("approval.returned", request_id=request.id, reason=error.message, rule=error.rule)
        return ticket._replace(request=request), refusal
    asks = answer.asks if isinstance(answer, Question) else [Ask(rule=request.rule)]
    if (
        request.decision
        and not missing(asks, request.votes or [request.decision])
        and not any(vote.remember for vote in request.votes)
    ):
        return ticket._replace(request=request.with_details(unjudged=False)), None
    judged = {"asks": list(map(asdict, asks)), "edit_as_read": edited.parsed.dump()}
    request = await store.database.offload(store.ledger.revise, request, **judged)
    return ticket._replace(request=request), None


async def _act_on(call: ValidCall, ticket: Ticket) -> ToolResult:
    store, request, invocation = ticket.store, ticket.request, call.invocation
    if request.status == "approved":
        invocation.executor.decisions.report(invocation, request)
    if request.status in ("approved", "running"):
        async with one_at_a_time(request.id) as left_running:
            request = await store.aget(request.id)
            # An approval other than the one that was judged waits for the next try.
            if request.status == "approved" and request.edit == ticket.request.edit:
                approved, _ = await _judged(call, request)
                if result := await _Claim(approved, store, request).run(left_running):
                    return result
                request = await store.aget(request.id)
    return result_without_running(invocation, Ticket(store, request, ticket.pause))


async def _judged(call: ValidCall, request: ApprovalRequest) -> tuple[ValidCall, Allow | Question]:
    """The call with the arguments that the reviewer approved, and what the rules say of it, or `Refused`."""
    invocation, original, details, edit = call.invocation, request.original_arguments, request.details, request.edit
    invocation.idempotency_key = details["idempotency_key"]
    if not call.ctx.has_roles:
        call.ctx.roles = request.roles
    # A default that is made afresh on each call, such as a time, must be the one that the reviewer saw.
    call = revalidate(call, details["source"], original, original if edit is None else edit)
    if edit is None and call.parsed.dump() != original:
        message = "The tool no longer reads these arguments as they were approved."
        raise Refused(ToolResult.failure("blocked", message, rule=request.rule))
    call.request = request
    return call, await judge(call)


class _Claim:
    """One try at taking an approval and running on it."""

    def __init__(self, call: ValidCall, store: Store, request: ApprovalRequest) -> None:
        self._store, self._request = store, request
        self._execution = Execution(call, call.invocation.executor.rules.of_tool(call.spec))
        self._spending = Spending()
        self._won: Future[bool] = Future()
        self._result: ToolResult | None = None
        self._released = threading.Lock()

    async def run(self, left_running: list[Future[Any]]) -> ToolResult | None:
        """The call's result, or None if someone else took the approval first."""
        await self._spending.take(self._execution.call)
        try:
            await self._store.database.offload(self._take)
            if self._won.result():
                self._result = await self._execution.run()
                return await self._close(self._result)
        except BaseException as error:
            if self._execution.unfinished:  # the tool's thread cannot be stopped, and may never end
                detach(lambda: run_blocking(self._close_interrupted(False)))
            elif isinstance(error, asyncio.CancelledError):  # the store may be slow, and the loop may be closing
                left_running.append(closed := Future[None]())
                close = partial(fulfil, closed, lambda: run_blocking(self._close_interrupted(False)))
                threading.Thread(target=close, name="toolhaft-claim", daemon=False).start()
            else:
                await self._close_interrupted(is_pause_signal(error))
            raise
        await self._spending.give_back()
        return None

    def _take(self) -> None:
        if self._won.set_running_or_notify_cancel():
            try:
                self._won.set_result(self._store.ledger.claim(self._request.id, self._request.decided_at))
            except BaseException:
                self._won.set_result(False)
                raise

    async def _close_interrupted(self, is_paused: bool) -> None:
        """A tool that was stopped in mid-run keeps its claim, so that its outcome is unknown."""
        if self._won.cancel() or not self._won.result():
            await self._spending.give_back()
        elif self._result or self._execution.unfinished:
            await self._close(self._result or await self._execution.finish())
        elif is_paused or not self._execution.has_started():
            await self._release()

    async def _close(self, result: ToolResult) -> ToolResult:
        request = self._request
        if not self._execution.has_started(result):
            await self._release()
            return replace(result, request=result.request or request)
        if request.decision and (edit := request.decision.edited_args) is not None:
            told = json.dumps(request.shown_edit, ensure_ascii=False)
            result = replace(result.noted(f"A reviewer changed the arguments to {told}"), edited_args=edit)
        # The tool has run, so its caller gets the result even if the store stays down.
        for delay in (*_RECORD_DELAYS, None):
            try:
                request = await self._store.database.offload(self._store.ledger.finish, request, result)
                break
            except StoreError:
                if delay is None:
                    logger.exception("%s: the result of request %s could not be recorded", request.tool, request.id)
                else:
                    await sleep(delay)
        return replace(result, request=result.request or request)

    async def _release(self) -> None:
        def release() -> None:
            # Only once, even after a failure: it may have been committed, and someone else may hold the claim by now.
            if self._released.acquire(blocking=False):
                self._store.ledger.release(self._request.id)

        try:
            await self._store.database.offload(release)
        except StoreError:
            logger.exception("the unused approval of request %s could not be given back", self._request.id)
        await self._spending.give_back()


def result_without_running(invocation: Invocation, ticket: Ticket) -> ToolResult:
    """What the model reads of a request that is still open, was refused, or has been used."""
    request = ticket.request
    if request.status == "denied":
        invocation.executor.decisions.report(invocation, request)
    if refusal := ticket.verdict.result:
        return refusal
    if recorded := request.result:
        result = retyped(recorded, invocation.spec).noted("Replayed: this call ran earlier, and was not run again.")
    elif request.status == "approved":
        message = "Another worker was starting this call, and did not run it. It can be tried again."
        result = ToolResult.failure("blocked", message, rule=request.rule)
    else:
        result = ToolResult.failure(
            "outcome_unknown",
            "The call was started earlier and has no recorded result. It may still be running, "
            f"or may have been interrupted, so it was not run again. A person must check request {request.id}.",
        )
    result.request = request
    return result
