"""Takes a run's commits off the event loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

_LINGER_SECONDS = 0.05


class Scribe:
    """A thread that stays for as long as commits follow each other closely.

    Going through a pool and its futures for each would cost about as much as the commit.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[tuple[Callable[[], object], asyncio.Future[Exception | None]]] = SimpleQueue()
        self._lock = threading.Lock()
        self._is_serving = False

    async def write(self, commit: Callable[[], object]) -> None:
        outcome = self._loop.create_future()
        with self._lock:
            self._jobs.put((commit, outcome))
            if not self._is_serving:
                self._is_serving = True
                threading.Thread(target=self._serve, name="toolhaft-scribe").start()
        if error := await outcome:
            raise error

    def _serve(self) -> None:
        while True:
            try:
                commit, outcome = self._jobs.get(timeout=_LINGER_SECONDS)
            except Empty:
                with self._lock:
                    self._is_serving = not self._jobs.empty()
                    if not self._is_serving:
                        return
                continue
            failure = None
            try:
                commit()
            except Exception as error:
                failure = error
            with suppress(RuntimeError):  # the loop was closed under a cancelled run
                self._loop.call_soon_threadsafe(_report, outcome, failure)


def _report(outcome: asyncio.Future[Exception | None], failure: Exception | None) -> None:
    if not outcome.cancelled():
        outcome.set_result(failure)
