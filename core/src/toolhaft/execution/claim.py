"""One approval gives one run, and is not spent on a tool that did not start."""

from __future__ import annotations

import asyncio
import json
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from toolhaft.concurrency import fulfil, run_blocking, sleep
from toolhaft.errors import StoreError
from toolhaft.execution.failures import is_pause_signal, logger
from toolhaft.execution.judging import Spending
from toolhaft.execution.rewriting import rewritten_note
from toolhaft.execution.running import Execution
from toolhaft.execution.tickets import Ticket
from toolhaft.execution.validation import ValidCall
from toolhaft.store import ApprovalRequest
from toolhaft.tools import ToolResult

_RECORD_DELAYS = (0.1, 0.5, 2, 5)
_SLOW_FAILURE_SECONDS = 1.0


class Claim:
    """One try at taking an approval and running on it."""

    def __init__(self, call: ValidCall, ticket: Ticket) -> None:
        self._call, self._ticket = call, ticket
        self._store, self._request = ticket.store, ticket.request
        self._execution, self._spending = Execution(call), Spending(call)
        self._won: Future[bool] = Future()
        self._result: ToolResult | None = None
        self._released = threading.Lock()

    async def run(self, left_running: list[Future[Any]]) -> ToolResult:
        """The call's result. If someone else took the approval first, it is whatever has come of theirs."""
        try:
            await self._spending.take()
            await self._store.database.offload(self._take)
            if self._won.result():
                self._result = await self._execution.run()
                return await self._close(self._result)
        except BaseException as error:
            if self._execution.unfinished:  # the tool's thread cannot be stopped, and may never end
                self._close_on_thread(daemon=True)
            elif isinstance(error, asyncio.CancelledError):  # the store may be slow, and the loop may be closing
                left_running.append(self._close_on_thread(daemon=False))
            else:
                await self._close_interrupted(is_paused=is_pause_signal(error))
            raise
        await self._spending.give_back()
        return (await self._ticket.refreshed()).result_without_running(self._call.spec)

    def _take(self) -> None:
        if self._won.set_running_or_notify_cancel():
            try:
                self._won.set_result(self._store.ledger.claim(self._request.id, self._request.decided_at))
            except BaseException:
                self._won.set_result(False)
                raise

    async def _close(self, result: ToolResult) -> ToolResult:
        request = self._request
        # A dispatcher whose nested call is pending will be started again, with its finished calls replayed.
        will_go_on = self._call.spec.dispatcher and result.error and result.error.kind == "pending"
        if will_go_on or not self._execution.has_started:
            await self._release()
            return replace(result, request=result.request or request)
        if request.edit is not None:
            told = rewritten_note(self._call, json.dumps(request.shown_edit, ensure_ascii=False))
            result = replace(
                result.noted(f"A reviewer changed the arguments to {told}"), edited_args=request.shown_edit
            )
        recorded = await self._record(result, _RECORD_DELAYS)
        return replace(result, request=result.request or recorded)

    async def _record(self, result: ToolResult, delays: Sequence[float]) -> ApprovalRequest:
        """The tool has run, so its caller gets the result even if the store stays down."""
        request, began = self._request, time.monotonic()
        try:
            return await self._store.database.offload(self._store.ledger.finish, request, result)
        except StoreError:
            if not delays:
                logger.exception("%s: the result of request %s could not be recorded", request.tool, request.id)
                return request
        if time.monotonic() - began > _SLOW_FAILURE_SECONDS:  # each further try could cost the caller a whole timeout
            _on_thread(lambda: self._record(result, delays[1:]), daemon=True)
            return request
        await sleep(delays[0])
        return await self._record(result, delays[1:])

    def _close_on_thread(self, *, daemon: bool) -> Future[None]:
        return _on_thread(lambda: self._close_interrupted(is_paused=False), daemon=daemon)

    async def _close_interrupted(self, *, is_paused: bool) -> None:
        """A tool that was stopped in mid-run keeps its claim, so that its outcome is unknown."""
        if self._won.cancel() or not self._won.result():
            await self._spending.give_back()
        elif self._result is not None:
            await self._close(self._result)
        elif self._execution.unfinished:
            await self._close(await self._execution.finish())
        elif is_paused or not self._execution.has_started:
            await self._release()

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


def _on_thread(work: Callable[[], Coroutine[Any, Any, Any]], *, daemon: bool) -> Future[Any]:
    done: Future[Any] = Future()
    job = (done, lambda: run_blocking(work()))
    threading.Thread(target=copy_context().run, args=(fulfil, *job), name="toolhaft-claim", daemon=daemon).start()
    return done
