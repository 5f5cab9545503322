"""Lets one coroutine serve both async and blocking callers."""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from concurrent import futures
from contextlib import asynccontextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial, wraps
from inspect import isawaitable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# Tools mostly wait, and may wait on each other, so the pool is far wider than the machine.
_MAX_THREADS = 1024
# How many background loops the current code is running under. A loop must never wait on itself.
_nesting: ContextVar[int] = ContextVar("toolhaft_nesting", default=0)
_in_flight: dict[Hashable, futures.Future[None]] = {}
_loops: dict[int, asyncio.AbstractEventLoop] = {}


@cache
def _pool() -> futures.ThreadPoolExecutor:
    return futures.ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="toolhaft")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)
    os.register_at_fork(after_in_child=_pool.cache_clear)


def without_stop_iteration(function: Callable[[], T]) -> T:
    """Call `function`. A future cannot carry StopIteration, and its waiter would hang."""
    try:
        return function()
    except StopIteration as error:
        raise RuntimeError("StopIteration was raised") from error


def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
    """Run a blocking function off the event loop, with the caller's context variables."""
    loop = asyncio.get_running_loop()
    waiter: asyncio.Future[T] = loop.create_future()

    # Answering the waiter directly takes a fifth less than `run_in_executor`, which chains two futures.
    def work() -> None:
        if waiter.cancelled():
            return
        try:
            answer = partial(waiter.set_result, without_stop_iteration(partial(function, *args, **kwargs)))
        except BaseException as error:
            answer = partial(waiter.set_exception, error)
        if not loop.is_closed():
            loop.call_soon_threadsafe(lambda: waiter.done() or answer())

    _pool().submit(copy_context().run, work)
    return waiter


def threaded(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async twin of a blocking function."""

    @wraps(function)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(function, *args, **kwargs)

    return twin


def started_future() -> futures.Future[Any]:
    """A future that its waiters cannot cancel."""
    future: futures.Future[Any] = futures.Future()
    future.set_running_or_notify_cancel()
    return future


def detach(function: Callable[[], T]) -> futures.Future[T]:
    """Run a function that may never return, on a thread that does not keep the process alive."""
    future = started_future()

    def work() -> None:
        try:
            future.set_result(without_stop_iteration(function))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), name="toolhaft-detached", daemon=True).start()
    return future


def _background_loop(level: int) -> asyncio.AbstractEventLoop:
    if level not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(level, loop) is loop:
            threading.Thread(target=loop.run_forever, name="toolhaft-loop", daemon=True).start()
        else:
            loop.close()
    return _loops[level]


def block_on(awaitable: Awaitable[T]) -> T:
    """Wait for `awaitable` from blocking code, even under a running loop.

    It runs on a lasting background loop, so that async clients keep their connections between calls.
    """
    level = _nesting.get()
    loop, outcome = _background_loop(level), started_future()
    tasks: list[asyncio.Task[None]] = []

    async def nested() -> None:
        _nesting.set(level + 1)
        try:
            outcome.set_result(await awaitable)
        except BaseException as error:  # SystemExit and KeyboardInterrupt would stop the shared loop
            outcome.set_exception(error)

    loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(nested())))
    try:
        result: T = outcome.result()
        return result
    finally:
        if not outcome.done():  # the caller was interrupted
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that waits only through the `BLOCKING` driver. It needs no loop."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    coroutine.close()
    raise RuntimeError("a coroutine tried to suspend with no event loop")


class Driver:
    """How shared logic waits when an event loop runs it."""

    async def settle(self, value: Any) -> Any:
        """`value`, awaited if it is awaitable."""
        return await value if isawaitable(value) else value

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a blocking function."""
        return await in_thread(function, *args, **kwargs)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, future: futures.Future[Any], timeout: float | None = None) -> None:
        """Return when `future` is done or the time is up."""
        if not future.done():
            waiter = asyncio.wrap_future(future)
            try:
                await asyncio.wait([waiter], timeout=timeout)
            finally:
                waiter.cancel()  # also marks an exception as seen; the caller reads it from `future`


class _BlockingDriver(Driver):
    async def settle(self, value: Any) -> Any:
        return block_on(value) if isawaitable(value) else value

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def wait(self, future: futures.Future[Any], timeout: float | None = None) -> None:
        futures.wait([future], timeout)


ASYNC = Driver()
BLOCKING: Driver = _BlockingDriver()


@asynccontextmanager
async def alone(key: Hashable, driver: Driver = ASYNC) -> AsyncIterator[None]:
    """Let one holder of `key` in at a time, from any thread or loop, so that the next sees its outcome."""
    mine = started_future()
    while (holder := _in_flight.setdefault(key, mine)) is not mine:
        await driver.wait(holder)
    try:
        yield
    finally:
        del _in_flight[key]
        mine.set_result(None)
