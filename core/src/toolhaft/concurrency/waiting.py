"""Ways to wait that await under an event loop, and block under `run_blocking`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from concurrent import futures
from contextlib import asynccontextmanager, suppress
from functools import partial
from inspect import isawaitable
from typing import Any, ParamSpec, TypeVar

from toolhaft.concurrency.forks import PerProcess
from toolhaft.concurrency.loops import block_on
from toolhaft.concurrency.threads import Workers, started_future

P = ParamSpec("P")
T = TypeVar("T")

# Blocking work mostly waits, so far more of it may run than the machine has cores.
_workers = PerProcess(partial(Workers, 1024))
_turns: PerProcess[dict[Hashable, futures.Future[None]]] = PerProcess(dict)
# The tasks that are inside `run_blocking`. A callback has no task, so its loop stands for it.
_blocked: set[object] = set()


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run async code on this thread with no event loop, so that one function serves sync and async callers.

    It may await Toolhaft's own coroutines and `settle`, all of which then block. It may await nothing else.
    """
    loop = asyncio._get_running_loop()
    if holder := loop and not is_blocking() and (asyncio.current_task(loop) or loop):
        _blocked.add(holder)
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        if holder:
            _blocked.discard(holder)
    coroutine.close()
    raise RuntimeError("code under run_blocking awaited something that needs an event loop; wrap that in settle")


def is_blocking() -> bool:
    """Whether this code runs for a sync caller, so that it should use a library's sync interface."""
    loop = asyncio._get_running_loop()
    return loop is None or (bool(_blocked) and (asyncio.current_task(loop) or loop) in _blocked)


async def settle(value: Any) -> Any:
    """`value`, or its result if it is awaitable."""
    if value is None or not isawaitable(value):
        return value
    return block_on(value) if is_blocking() else await value


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a blocking function off the event loop, with the caller's context variables."""
    if is_blocking():
        return function(*args, **kwargs)
    return await asyncio.wrap_future(_workers.get().submit(partial(function, *args, **kwargs)))


async def sleep(seconds: float) -> None:
    """`asyncio.sleep`, or `time.sleep` under `run_blocking`."""
    if is_blocking():
        time.sleep(seconds)
    else:
        await asyncio.sleep(seconds)


async def wait_for(future: futures.Future[Any], timeout: float | None = None) -> None:
    """Return when `future` is done or the time is up."""
    if future.done():
        return
    if is_blocking():
        futures.wait([future], timeout)
        return
    # Cancelling a wrapped future cancels the original, so a stand-in is wrapped.
    done = started_future()
    future.add_done_callback(done.set_result)
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await asyncio.wrap_future(done)


@asynccontextmanager
async def one_at_a_time(key: Hashable) -> AsyncIterator[list[futures.Future[Any]]]:
    """Let one holder of `key` in at a time, from any thread or loop, so that the next sees its outcome.

    A holder that leaves work running appends its future to the list that it gets, and the next waits for that too.
    """
    turns, mine = _turns.get(), started_future()
    while (holder := turns.setdefault(key, mine)) is not mine:
        await wait_for(holder)
    left_running: list[futures.Future[Any]] = []

    def pass_on(_: object = None) -> None:
        if left_running:
            left_running.pop().add_done_callback(pass_on)
        else:
            del turns[key]
            mine.set_result(None)

    try:
        yield left_running
    finally:
        pass_on()
