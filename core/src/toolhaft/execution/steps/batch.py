"""Serves concurrent calls of a tool together."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Iterable, Mapping, Set
from contextlib import suppress
from typing import Any, TypeAlias

from toolhaft.concurrency import in_thread, settle
from toolhaft.errors import NotStarted, ToolError
from toolhaft.execution.failures import failure_of
from toolhaft.execution.steps.cache import audience
from toolhaft.execution.validation import ValidCall
from toolhaft.tools import Batch, is_async

Waiting: TypeAlias = list[tuple[ValidCall, "asyncio.Future[Any]"]]

_collecting: dict[Hashable, tuple[Waiting, asyncio.Event]] = {}
_flushes: set[asyncio.Task[None]] = set()


class BatchFailed(ToolError):
    """A batch raised partway, so any of its items may have been done. None of them is tried again."""


async def batched(call: ValidCall) -> Any:
    """The value that the call's batch gives for it."""
    policy = call.spec.batch
    assert policy
    loop = asyncio.get_running_loop()
    key = (loop, call.invocation.executor, call.spec.method or call.spec, audience(call))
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
    if isinstance(outcome := await future, BaseException):
        raise outcome
    return outcome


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
    run = first.spec.callbacks.batch
    assert run
    items = [{**call.inputs.values, **call.hidden_keywords()} for call, _ in waiting]
    try:
        given = await settle(run(items, first.ctx) if is_async(policy.run) else await in_thread(run, items, first.ctx))
        # It has done its work by now, so a wrong shape must not lead to trying each item again.
        outcomes = list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping | Set | str) else []
    except BaseException as error:
        if isinstance(error, Exception) and len(waiting) > 1:
            if first.spec.idempotent or isinstance(error, NotStarted):
                # Which item was at fault is unknown, so each is tried alone.
                await asyncio.gather(*(_serve(policy, [one]) for one in waiting))
                return
            failure = failure_of(error, first.spec.name).error
            error = BatchFailed(f"{failure and failure.message} [The call was in a batch, and may have taken effect.]")
        outcomes = [error] * len(waiting)
    if len(outcomes) != len(items):
        outcomes = [ValueError(f"the batch function must give a list of {len(items)} results, in order")] * len(items)
    for (_, future), outcome in zip(waiting, outcomes, strict=True):
        if not future.done():
            future.set_result(outcome)
