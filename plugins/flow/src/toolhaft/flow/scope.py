"""One start of a node, or of a `Map` item: its context, its tool calls, and what it keeps over a pause."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Coroutine, Iterable, Sequence
from concurrent.futures import Future
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeVar

from toolhaft.errors import FlowError, StoreError, ToolUsageError
from toolhaft.execution import (
    Executor,
    Journal,
    PauseSignal,
    Policy,
    ValidCall,
    is_blocking,
    run_blocking,
    started_future,
    wait_for,
)
from toolhaft.tools import Progress, ToolContext, ToolLike, ToolResult, ToolSpec, as_spec

if TYPE_CHECKING:
    from toolhaft.flow.actions import Action
    from toolhaft.flow.run import Run
    from toolhaft.flow.runtime import Runtime
    from toolhaft.flow.state import Values

T = TypeVar("T")

_UNSET = ToolContext()
_STARTED = "toolhaft.flow.started_calls"


class Paused(PauseSignal):
    """The work stopped at these approval requests, and will be started again."""

    def __init__(self, requests: Sequence[str]) -> None:
        super().__init__(requests)
        self.requests = requests


class Denied(Exception):
    """A reviewer refused the work."""


class Failed(Exception):
    """The work failed, and the message is complete without a type's name."""

    @staticmethod
    def cause(error: BaseException) -> BaseException | None:
        """The exception that a user should find behind `error`."""
        return error.__cause__ if isinstance(error, Failed | FlowError) else error


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Failed | FlowError) else f"{type(error).__name__}: {error}"


async def gather_or_cancel(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run all at once. The first failure cancels the rest, and is raised once they have stopped."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


class Scope:
    """What a node's `ctx.call` and `ctx.progress` reach. What a plain function does not need is made on first use."""

    edits: Values | None = None
    """The fields that a reviewer replaced at this node's gate."""
    is_over = False
    _memo: dict[str, Any] | None = None
    _journal: Journal | None = None

    def __init__(self, runtime: Runtime[Any], run: Run[Any], node: str, state: Any, ctx: ToolContext) -> None:
        self.runtime = runtime
        self.run = run
        self.node = node
        self.state = state
        self.ctx = ctx
        self._step = run.position.step
        self._item = ""
        self._pending: list[str] = []
        self._in_flight: set[Future[None]] = set()

    @property
    def name(self) -> str:
        return self.node

    @property
    def executor(self) -> Executor:
        return self.runtime.executor

    @property
    def path(self) -> str:
        """Names this work: the same on each start, and different for any other."""
        return f"{self.run.path}/{self._step}:{self.node!r}{self._item}"

    @property
    def idempotency_key(self) -> str:
        return sha256(self.path.encode()).hexdigest()[:32]

    def child(self, index: int) -> Scope:
        child = Scope(self.runtime, self.run, self.node, self.state, self.ctx)
        child._item = f"[{index}]"
        return child

    def context(self) -> ToolContext:
        ctx = self.ctx.over(_UNSET)
        ctx.state, ctx.caller = self.state, self
        return ctx

    async def perform(self, action: Action, value: Any) -> Any:
        """The result of `action`, or `Paused` if any of its calls is pending, even one whose signal it caught."""
        try:
            result = await action.perform(self, value)
            if not self._pending:
                return result
        except Paused as paused:
            self._pending += paused.requests
        except (Exception, BaseExceptionGroup):
            if not self._pending:
                # The journal is dropped, or a call that failed would fail again on each retry.
                if self.runtime.is_durable:
                    await self._save_memo()
                raise
        finally:
            self.is_over = True
        await self._calls_settled()
        if self._journal:
            await self._journal.asave()
        await self._save_memo()
        raise Paused(list(dict.fromkeys(self._pending)))

    async def load_memo(self) -> dict[str, Any]:
        """JSON values that outlive a pause: what an earlier start left there, or else an empty dict to fill."""
        if self._memo is None:
            store = self.runtime.store
            saved = None
            if not self.run.is_fresh and store.database.exists():
                saved = await store.records.aget(self.run.origin.space, self.idempotency_key)
            self._memo = json.loads(saved) if saved else {}
        return self._memo

    def ask_afresh(self) -> None:
        """The work's only approval is used up and led to a failure, so its next start opens a new request."""
        self._memo = {"attempt": (self._memo or {}).get("attempt", 0) + 1}

    async def call(self, spec: ToolLike, arguments: Any) -> ToolResult:
        return await self.run_tool(spec, arguments)

    def call_sync(self, spec: ToolLike, arguments: Any) -> ToolResult:
        return run_blocking(self.run_tool(spec, arguments))

    def progress(self, progress: Progress) -> None:
        self.runtime.emit_node("node.progress", self, **progress._asdict())
        if self.ctx.on_progress:
            self.ctx.on_progress(progress)

    async def run_tool(
        self,
        spec: ToolLike,
        arguments: Any,
        *,
        keep_as: str | None = None,
        executor: Executor | None = None,
    ) -> ToolResult:
        """Run a tool, or raise `Paused` if it is pending. `keep_as` remembers its arguments over a pause."""
        if self.is_over:
            raise ToolUsageError(f"node {self.node!r} has ended or was cancelled, so it can call no more tools")
        attempt = (self._memo or {}).get("attempt", 0)
        # Like the calls of one message, equal calls in one run are separate calls and never join each other.
        self._journal = self._journal or Journal(
            f"{self.idempotency_key}:{attempt}", fresh=self.run.is_fresh, place=(self.run.origin.key, 0)
        )
        call_ctx = self.ctx.replace(journal=self._journal, state=self.state)
        self._in_flight.add(settled := started_future())
        try:
            result = await _execute(executor or self.runtime.executor, as_spec(spec), arguments, call_ctx)
            if result.error and result.error.kind == "blocked" and isinstance(result.error.exception, StoreError):
                # The call may be approved, or done already, so the node must not carry on as if it had been refused.
                raise result.error.exception
            if keep_as and result.request and self._memo is not None:
                self._memo[keep_as] = arguments if isinstance(arguments, str) else result.request.details["source"]
            if not (result.error and result.error.kind == "pending" and result.request):
                return result
            self._pending.append(result.request.id)
        finally:
            self._in_flight.remove(settled)
            settled.set_result(None)
        # The signal may cancel the node's other calls, which must first finish or open their own requests.
        await self._calls_settled()
        raise Paused([result.request.id])

    async def _calls_settled(self) -> None:
        while calls := list(self._in_flight):
            await wait_for(calls[0])

    async def _save_memo(self) -> None:
        if self._memo:
            records = {self.idempotency_key: json.dumps(self._memo)}
            await self.runtime.store.records.aput(self.run.origin.space, records)


class CallObserver(Policy):
    """Shows `_execute` its call, as the tool is about to start."""

    def spend(self, call: ValidCall) -> None:
        call.ctx.extras.get(_STARTED, []).append(call)


async def _execute(executor: Executor, spec: ToolSpec, arguments: Any, ctx: ToolContext) -> ToolResult:
    """Run a call. Once approved it is not cancelled, as that would leave its outcome unknown."""
    started: list[ValidCall] = []
    ctx.extras = {**ctx.extras, _STARTED: started}
    if is_blocking() or not executor.may_ask(spec):
        result = await executor.run(spec, arguments, ctx)
    else:
        task = asyncio.create_task(executor.run(spec, arguments, ctx))
        try:
            result = await asyncio.shield(task)
        except asyncio.CancelledError:
            if not any(call.request for call in started):
                task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            raise
    # A context lives on until the garbage collector runs, and a list that it holds must be copied to be added to.
    if result.ok:
        for each in (ctx, *(call.ctx for call in started)):
            each.state = None
    return result
