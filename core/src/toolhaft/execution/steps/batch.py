"""Serves concurrent calls of a tool together."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Iterable, Mapping, Set
from contextlib import suppress
from typing import Any, TypeAlias

from toolhaft.concurrency import ASYNC, in_thread
from toolhaft.execution.call import Call
from toolhaft.execution.failures import failure_of
from toolhaft.execution.steps.cache import audience
from toolhaft.execution.steps.invoke import hidden_keywords, result_of
from toolhaft.tools import Batch, ToolResult, is_async

Waiting: TypeAlias = list[tuple[Call, "asyncio.Future[Any]"]]

_collecting: dict[Hashable, tuple[Waiting, asyncio.Event]] = {}
_flushes: set[asyncio.Task[None]] = set()


async def batch(call: Call) -> ToolResult:
    policy = call.spec.batch
    assert policy  # the pipeline picks this step by it
    loop = asyncio.get_running_loop()
    key = (loop, call.executor, call.spec.method or call.spec, audience(call))
    if key not in _collecting:
        _collecting[key] = ([], asyncio.Event())
        # Its own task, so that cancelling the first call leaves the others unharmed.
        _flushes.add(task := loop.create_task(_flush(key, policy, *_collecting[key])))
        task.add_done_callback(_flushes.discard)
    waiting, full = _collecting[key]
    waiting.append((call, future := loop.create_future()))
    if len(waiting) >= policy.max_size:
        del _collecting[key]
        full.set()
    outcome = await future
    try:
        if isinstance(outcome, BaseException):
            raise outcome
        return result_of(call.spec, outcome)
    except BaseException as error:
        return failure_of(error, call.name)


async def _flush(key: Hashable, policy: Batch, waiting: Waiting, full: asyncio.Event) -> None:
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(full.wait(), policy.window)
    finally:
        if not full.is_set():
            del _collecting[key]
    if live := [(call, future) for call, future in waiting if not future.done()]:
        await _serve(policy, live)


async def _serve(policy: Batch, waiting: Waiting) -> None:
    first = waiting[0][0]
    (run,) = first.spec.callbacks["batch"]
    items = [{**call.inputs.values, **hidden_keywords(call)} for call, _ in waiting]
    try:
        given = await ASYNC.settle(
            run(items, first.ctx) if is_async(policy.run) else await in_thread(run, items, first.ctx)
        )
        # It has done its work by now, so a wrong shape must not lead to trying each item again.
        outcomes = list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping | Set | str) else []
    except BaseException as error:
        if isinstance(error, Exception) and len(waiting) > 1:
            # Which item was at fault is unknown, so each is tried alone.
            await asyncio.gather(*(_serve(policy, [one]) for one in waiting))
            return
        outcomes = [error] * len(waiting)
    if len(outcomes) != len(items):
        outcomes = [ValueError(f"the batch function must give a list of {len(items)} results, in order")] * len(items)
    for (_, future), outcome in zip(waiting, outcomes, strict=True):
        if not future.done():
            future.set_result(outcome)
