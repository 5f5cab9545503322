"""Runs flows in this process."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, overload

from toolhaft.errors import FlowError, ToolhaftError, ToolUsageError
from toolhaft.execution import Event, Executor, Listener, block_on, default_executor, run_blocking
from toolhaft.flow.checkpoints import Checkpoint
from toolhaft.flow.definition import Flow, defined_flows
from toolhaft.flow.log import RunLog, replay
from toolhaft.flow.model import LLMPort
from toolhaft.flow.run import FlowResult, Run, Visit
from toolhaft.flow.runtime import Decisions, Runtime, check_settings, host_context
from toolhaft.flow.state import S
from toolhaft.store import Store, open_store
from toolhaft.tools import ToolContext

_Work: TypeAlias = Callable[[Sequence[Listener]], Coroutine[Any, Any, FlowResult[S]]]


class FlowRunner:
    """Runs, resumes and recovers flows. Each method has a blocking twin whose name ends in `_sync`.

    Args:
        executor: Runs the tools, and its port is asked about them and about gates. With no port, the flow pauses.
        max_steps: Supersteps in one run, over all its resumes.
        store: Record every superstep there, so that `recover` can carry on after a crash.
        model: What `node_model(ctx)` gives.
        trace_state: `node.finished` events also have the written values.
    """

    def __init__(
        self,
        executor: Executor | None = None,
        *,
        max_steps: int = 100,
        store: Store | str | os.PathLike[str] | None = None,
        model: LLMPort | None = None,
        trace_state: bool = False,
    ) -> None:
        check_settings(executor, max_steps)
        self.store = None if store is None else open_store(store)
        self._executor = executor
        self._runtime = partial(
            Runtime, executor=executor, store=self.store, max_steps=max_steps, model=model, trace_state=trace_state
        )

    async def run(
        self,
        flow: Flow[S],
        state: S | Mapping[str, Any] | None = None,
        ctx: ToolContext | None = None,
        *,
        run_id: str | None = None,
    ) -> FlowResult[S]:
        """Run from `state` until the flow is done, paused or denied. A node's failure is a `FlowError`."""
        return await self._run(flow, state, ctx, run_id, ())

    async def resume(
        self,
        flow: Flow[S],
        checkpoint: Checkpoint | None,
        decision: Decisions | None = None,
        ctx: ToolContext | None = None,
    ) -> FlowResult[S]:
        """Carry on from a pause, in any process that shares the store. A checkpoint serves once.

        It stays usable if the run fails, if its process dies, or if nothing moves because nothing has been decided.

        Args:
            decision: Answers the first pending request; a mapping answers several, by id. Leave it out if they were
                answered in the store.
            ctx: Supplies settings, hidden arguments and dependencies. The run keeps its tenant, user and roles.
        """
        return await self._resume(flow, checkpoint, decision, ctx, ())

    @overload
    async def recover(self, flow: Flow[S], run_id: str, /, *, ctx: ToolContext | None = None) -> FlowResult[S]: ...
    @overload
    async def recover(self, run_id: str, /, *, ctx: ToolContext | None = None) -> FlowResult[Any]: ...
    async def recover(self, *which: Any, ctx: ToolContext | None = None) -> FlowResult[Any]:
        """Carry on a recorded run from its last superstep. Its old process, if it lives, stops at the next one.

        The flow may be left out if this process has defined just one of that name and shape. The tenant, in
        `ctx`, may be left out if just one has a run of that id.
        """
        return await self._recover(which, ctx)

    def stream(
        self,
        flow: Flow[S],
        state: S | Mapping[str, Any] | None = None,
        ctx: ToolContext | None = None,
        *,
        run_id: str | None = None,
    ) -> AsyncGenerator[Event, None]:
        """`run`, as its events. The last has the result as `data["result"]`. Closing the stream cancels the run."""
        return _events(partial(self._run, flow, state, ctx, run_id))

    def stream_resume(
        self,
        flow: Flow[S],
        checkpoint: Checkpoint | None,
        decision: Decisions | None = None,
        ctx: ToolContext | None = None,
    ) -> AsyncGenerator[Event, None]:
        """`resume`, as its events."""
        return _events(partial(self._resume, flow, checkpoint, decision, ctx))

    def run_sync(
        self,
        flow: Flow[S],
        state: S | Mapping[str, Any] | None = None,
        ctx: ToolContext | None = None,
        *,
        run_id: str | None = None,
    ) -> FlowResult[S]:
        """`run`, for blocking code."""
        return _blocking(flow, partial(self._run, flow, state, ctx, run_id))

    def resume_sync(
        self,
        flow: Flow[S],
        checkpoint: Checkpoint | None,
        decision: Decisions | None = None,
        ctx: ToolContext | None = None,
    ) -> FlowResult[S]:
        """`resume`, for blocking code."""
        return _blocking(flow, partial(self._resume, flow, checkpoint, decision, ctx))

    def recover_sync(self, *which: Flow[Any] | str, ctx: ToolContext | None = None) -> FlowResult[Any]:
        """`recover`, for blocking code."""
        return block_on(self._recover(which, ctx))

    def stream_sync(
        self,
        flow: Flow[S],
        state: S | Mapping[str, Any] | None = None,
        ctx: ToolContext | None = None,
        *,
        run_id: str | None = None,
    ) -> Iterator[Event]:
        """`stream`, for blocking code."""
        return _one_by_one(self.stream(flow, state, ctx, run_id=run_id))

    def stream_resume_sync(
        self,
        flow: Flow[S],
        checkpoint: Checkpoint | None,
        decision: Decisions | None = None,
        ctx: ToolContext | None = None,
    ) -> Iterator[Event]:
        """`stream_resume`, for blocking code."""
        return _one_by_one(self.stream_resume(flow, checkpoint, decision, ctx))

    async def _run(
        self,
        flow: Flow[S],
        state: S | Mapping[str, Any] | None,
        ctx: ToolContext | None,
        run_id: str | None,
        listeners: Sequence[Listener],
    ) -> FlowResult[S]:
        runtime = self._runtime(flow, durable=self.store is not None, listeners=listeners)
        run = runtime.begin(state, ctx, run_id)
        run.is_fresh = True
        log = await self.store.database.offload(RunLog.start, self.store, run) if self.store else None
        return await _carry_on("flow.started", runtime, run, log, runtime.context(run, ctx), bool(listeners))

    async def _resume(
        self,
        flow: Flow[S],
        checkpoint: Checkpoint | None,
        decision: Decisions | None,
        ctx: ToolContext | None,
        listeners: Sequence[Listener],
    ) -> FlowResult[S]:
        runtime = self._runtime(flow, listeners=listeners)
        log, run = await RunLog.reopen(self.store or runtime.store, runtime.plan, checkpoint)
        ctx = await runtime.resumed_context(run, ctx)
        if decision is not None:
            await runtime.store.database.offload(runtime.decide, run.pending, decision, repeat=True)
        with await log.store.database.offload(log.take, run):
            return await _carry_on("flow.resumed", runtime, run, log, ctx, bool(listeners))

    async def _recover(self, which: Sequence[Any], ctx: ToolContext | None) -> FlowResult[Any]:
        if self.store is None:
            raise ToolUsageError("only a runner with a store can recover a run: FlowRunner(store=...)")
        if len(which) not in (1, 2) or not isinstance(run_id := which[-1], str):
            raise ToolUsageError("recover takes (flow, run_id) or (run_id)")
        offload, tenant = self.store.database.offload, host_context(self._executor or default_executor(), ctx).tenant
        log = await offload(RunLog.find, self.store, run_id, None if tenant is None else str(tenant))
        started, *later = await offload(log.read_on)
        runtime = self._runtime(which[0] if len(which) == 2 else _flow_of(started["run"]))
        run = Run.from_json(runtime.plan, started["run"])
        replay(run, later)
        if not run.position.ready:
            return run.result()
        ctx = await runtime.resumed_context(run, ctx)
        with await offload(log.take, run):
            return await _carry_on("flow.resumed", runtime, run, log, ctx, False)


async def _carry_on(
    opening: str, runtime: Runtime[S], run: Run[S], log: RunLog | None, ctx: ToolContext, streams: bool
) -> FlowResult[S]:
    """Move on a run that this process now holds, and let go of it. `opening` is the type of the first event."""
    before = (run.position.step, run.pending)

    async def after_step(visits: Sequence[Visit]) -> None:
        if log:
            await log.store.database.offload(log.record_step, run.plan, visits)
        else:
            await asyncio.sleep(0)  # lets the stream's reader keep up

    runtime.emit(opening, run, ctx)
    try:
        await runtime.run_steps(run, ctx, after_step if log or streams else None)
        if run.pending:
            pending, has_moved = await runtime.requests(run, run.pending), before != (run.position.step, run.pending)
            pauses = log or RunLog.unrecorded(runtime.store, run)
            result = run.result(pending, await pauses.store.database.offload(pauses.checkpoint, run, has_moved))
        else:
            result = run.result()
            if log and opening == "flow.resumed":
                await log.store.database.offload(log.append, "finished")
    except BaseException as error:
        runtime.emit("flow.failed", run, ctx, error=type(error).__name__, node=getattr(error, "node", None))
        if log:
            with suppress(ToolhaftError):
                await log.store.database.offload(log.release, run)
        raise
    runtime.emit("flow.paused" if run.pending else "flow.finished", run, ctx, status=result.status, pending=run.pending)
    return result


def _flow_of(saved: Mapping[str, Any]) -> Flow[Any]:
    found = []
    for flow in list(defined_flows):
        with suppress(FlowError):
            if flow.name == saved["flow"] and flow.validate().fingerprint == saved["fingerprint"]:
                found.append(flow)
    if len(found) != 1:
        raise ToolUsageError(f"{len(found)} flows like {saved['flow']!r} are defined here; use recover(flow, run_id)")
    return found[0]


def _blocking(flow: Flow[S], work: _Work[S]) -> FlowResult[S]:
    if isinstance(flow, Flow) and not flow.validate().needs_loop:
        return run_blocking(work(()))
    return block_on(work(()))


async def _events(work: _Work[S]) -> AsyncGenerator[Event, None]:
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[Event | None]()
    task = asyncio.create_task(work([lambda event: loop.call_soon_threadsafe(queue.put_nowait, event)]))
    task.add_done_callback(lambda _: loop.call_soon(queue.put_nowait, None))
    try:
        while event := await queue.get():
            if event.type in ("flow.finished", "flow.paused"):
                event = replace(event, data={**event.data, "result": await task})
            yield event
        await task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _one_by_one(events: AsyncGenerator[Event, None]) -> Iterator[Event]:
    try:
        while event := block_on(anext(events, None)):
            yield event
    finally:
        block_on(events.aclose())
