"""Background event loops, on which blocking callers run async code.

Callers share one loop, because async clients and locks only work on the loop that first used them. A spare loop takes
over only while a task is holding that one with a blocking call.
"""

from __future__ import annotations

import asyncio
import math
import threading
import time
from collections.abc import Awaitable
from concurrent import futures
from contextvars import ContextVar
from typing import Generic, TypeVar

from toolhaft.concurrency.forks import ForkSafeLock, PerProcess

T = TypeVar("T")

_STUCK_SECONDS = 0.5
_LOOK_SECONDS = 0.05
# Code that runs on a loop may block it to wait for more async code, which must then go to a later loop.
_first_usable: ContextVar[int] = ContextVar("toolhaft_loop", default=0)


class _Loop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.holder: tuple[object, float] | None = None
        """The task that a waiting job found running, and when. The loop clears it on starting any job."""
        threading.Thread(target=self.loop.run_forever, name="toolhaft-loop", daemon=True).start()

    def is_stuck(self) -> bool:
        task, holder = asyncio.current_task(self.loop), self.holder
        if holder and holder[0] is task:
            return time.monotonic() - holder[1] > _STUCK_SECONDS
        self.holder = (task, time.monotonic()) if task else None
        return False


_loops: PerProcess[dict[int, _Loop]] = PerProcess(dict)
_adding = ForkSafeLock()


class LoopJob(Generic[T]):
    """Runs `awaitable` on a background loop. Its caller must `wait`, which moves it off a loop that is stuck."""

    def __init__(self, awaitable: Awaitable[T]) -> None:
        self.future: futures.Future[T] = futures.Future()
        self._awaitable = awaitable
        self._taken = threading.Lock()
        self._task: asyncio.Task[None] | None = None
        self._offer(_first_usable.get())

    def wait(self, timeout: float | None = None) -> None:
        """Return when the job is done, or the time is up."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self.future.done() and (left := deadline - time.monotonic()) > 0:
            futures.wait([self.future], min(left, threading.TIMEOUT_MAX if self._taken.locked() else _LOOK_SECONDS))
            if not self._taken.locked() and self._loop.is_stuck():
                self._offer(self._index + 1)

    def cancel(self) -> None:
        if self.future.cancel():
            getattr(self._awaitable, "close", lambda: None)()
        elif not self.future.done() and (task := self._task):
            task.get_loop().call_soon_threadsafe(task.cancel)

    def _offer(self, index: int) -> None:
        with _adding:
            loops = _loops.get()
            while (loop := loops.get(index) or loops.setdefault(index, _Loop())).holder and loop.is_stuck():
                index += 1
        self._index, self._loop = index, loop
        loop.loop.call_soon_threadsafe(self._start, loop, index)

    def _start(self, loop: _Loop, index: int) -> None:
        loop.holder = None
        if self._taken.acquire(blocking=False):
            self._task = loop.loop.create_task(self._run(index))

    async def _run(self, index: int) -> None:
        _first_usable.set(index + 1)
        if self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(await self._awaitable)
            except BaseException as error:  # SystemExit and KeyboardInterrupt would stop the shared loop
                self.future.set_exception(error)


def block_on(awaitable: Awaitable[T]) -> T:
    """Wait for `awaitable` from blocking code, even under a running loop.

    It runs on a lasting background loop, so that async clients keep their connections between calls.
    """
    job = LoopJob(awaitable)
    try:
        job.wait()
    finally:
        if not job.future.done():  # the caller was interrupted
            job.cancel()
    return job.future.result()
