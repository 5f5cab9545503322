"""Threads for blocking work. Python waits at exit for those of a `ThreadPoolExecutor`, even after Ctrl-C."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from toolhaft.concurrency.forks import PerProcess

T = TypeVar("T")

_IDLE_SECONDS = 10
_working_for: ContextVar[frozenset[Workers]] = ContextVar("toolhaft_workers", default=frozenset())


class _Threads:
    """Runs each job at once, on a daemon thread that an earlier job has left idle or else on a new one."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def start(self, job: Callable[[], object]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="toolhaft", daemon=True).start()
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
                self._idle.release()
            except Empty:
                if self._idle.acquire(blocking=False):
                    return


_threads = PerProcess(_Threads)


class Workers:
    """Runs up to `limit` blocking functions at a time, and queues the rest. Hold it in a `PerProcess`.

    Work that one of those functions starts is never queued, since the function may be waiting for it.
    """

    def __init__(self, limit: int) -> None:
        self._room = limit
        self._queue: deque[Callable[[], object]] = deque()
        self._lock = threading.Lock()

    def submit(self, function: Callable[[], T]) -> Future[T]:
        """Run `function` with the caller's context variables. Cancelling the future drops it if it has not begun."""
        if self in (outer := _working_for.get()):
            return detach(function)
        future: Future[T] = Future()
        context = copy_context()
        context.run(_working_for.set, outer | {self})
        with self._lock:
            if self._room:
                _threads.get().start(self._drain)
                self._room -= 1
            self._queue.append(partial(context.run, fulfil, future, function))
        return future

    def _drain(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._room += 1
                    return
                job = self._queue.popleft()
            job()


def detach(function: Callable[[], T]) -> Future[T]:
    """Start a function that may never return, on a thread that does not keep the process alive."""
    future: Future[T] = Future()
    _threads.get().start(partial(copy_context().run, fulfil, future, function))
    return future


def started_future() -> Future[Any]:
    """A future that its waiters cannot cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def fulfil(future: Future[T], function: Callable[[], T]) -> None:
    """Give `future` the outcome of `function`, unless it was cancelled first."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except StopIteration as error:  # an asyncio future cannot carry it, and its waiter would hang
            (wrapped := RuntimeError("StopIteration was raised")).__cause__ = error
            future.set_exception(wrapped)
        except BaseException as error:
            future.set_exception(error)
