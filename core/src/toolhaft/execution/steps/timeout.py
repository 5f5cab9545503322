"""Gives up on an attempt on time, even if the tool does not stop."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from toolhaft.concurrency import BLOCKING, detach, drive
from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.steps.dependencies import needs_loop
from toolhaft.tools import ToolResult

# The loop keeps only weak references, and a cancelled tool may take a while to clean up.
_abandoned: set[asyncio.Task[ToolResult]] = set()


class Stopwatch:
    """Counts down, except while a nested call waits for a reviewer."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._stops = 0
        self._stopped_at = 0.0
        self._lock = threading.Lock()

    def left(self) -> float:
        with self._lock:
            return max(self._deadline - self._stopped_at, 0.01) if self._stops else self._deadline - time.monotonic()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with self._lock:
            self._stops += 1
            if self._stops == 1:
                self._stopped_at = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._stops -= 1
                if not self._stops:
                    self._deadline += time.monotonic() - self._stopped_at


async def timeout(proceed: Proceed, call: Call) -> ToolResult:
    seconds = call.spec.timeout or 0
    watch = call.stopwatch = Stopwatch(seconds)
    result = await (_as_task if needs_loop(call) else _on_thread)(proceed, call, watch)
    return result or ToolResult.failure(
        "timeout",
        f"The tool did not answer within {seconds:g} seconds. It may still finish, or have taken effect.",
    )


async def _as_task(proceed: Proceed, call: Call, watch: Stopwatch) -> ToolResult | None:
    task = asyncio.create_task(proceed(call))
    try:
        while not task.done() and (left := watch.left()) > 0:
            await asyncio.wait([task], timeout=min(left, threading.TIMEOUT_MAX))
        return task.result() if task.done() else None
    finally:
        if task.cancel():
            _abandoned.add(task)
            task.add_done_callback(_abandoned.discard)


async def _on_thread(proceed: Proceed, call: Call, watch: Stopwatch) -> ToolResult | None:
    call.ctx  # noqa: B018 - made before the copy, so that nested calls stay with the original
    blocking = copy(call)
    blocking.driver = BLOCKING
    future = detach(lambda: drive(proceed(blocking)))
    while not future.done() and (left := watch.left()) > 0:
        await call.driver.wait(future, min(left, threading.TIMEOUT_MAX))
    return future.result() if future.done() else None
