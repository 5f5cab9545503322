"""The listener that records runs. A call only queues its events, and a thread writes them."""

from __future__ import annotations

import logging
import math
import os
import threading
import time
from collections import deque
from itertools import islice

from pydantic_core import to_json

from toolhaft import Event
from toolhaft.errors import ConfigError, StoreError
from toolhaft.execution import PerProcess
from toolhaft.inbox.runs.calls import Call, CallReader, Origin
from toolhaft.inbox.runs.tables import prune_some, save, tables_of
from toolhaft.store import Store, Tables, open_store

logger = logging.getLogger("toolhaft.inbox")

_EVENT_BYTES = 500
_BATCH = 300
_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 1.0
_PRUNE_SECONDS = 60.0


class RunHistory:
    """A listener that records each call for the inbox and `toolhaft runs`: `Executor(listeners=[RunHistory(store)])`.

    No call waits for the store, or fails with it. What is queued is written before the process exits.

    Args:
        store: See `open_store`.
        retention: Seconds that a run is kept after its last call.
        max_queued_bytes: While the store is slow or down, events past this are dropped, and counted in `dropped`.
    """

    def __init__(
        self,
        store: Store | str | os.PathLike[str] | None = None,
        *,
        retention: float = 30 * 86400,
        max_queued_bytes: int = 64_000_000,
    ) -> None:
        for name, value in (("retention", retention), ("max_queued_bytes", max_queued_bytes)):
            if type(value) not in (int, float) or not 0 < value < math.inf:
                raise ConfigError(f"{name} must be a number above 0, not {value!r}")
        tables = tables_of(open_store(store))
        self._writer = PerProcess(lambda: _Writer(tables, retention, max_queued_bytes))

    def __call__(self, event: Event) -> None:
        if event.type in CallReader.TYPES:
            self._writer.get().put(event, _EVENT_BYTES + len(to_json(event.data, fallback=str)))

    def flush(self, timeout: float = 30) -> bool:
        """Wait until all that this process has queued so far is in the store. False if the time ran out."""
        return self._writer.get().flush(timeout)

    @property
    def dropped(self) -> int:
        """How many events this process could not record."""
        return self._writer.get().dropped

    def __deepcopy__(self, memo: object) -> RunHistory:
        return self


class _Writer:
    """One process's queue. Its thread lives only while there is work, and is no daemon, so Python waits for it.

    That also holds in a `multiprocessing` child, which runs no `atexit` function.
    """

    def __init__(self, tables: Tables, retention: float, max_bytes: int) -> None:
        self._tables, self._retention, self._max_bytes = tables, retention, max_bytes
        self._reader = CallReader()
        self._changed = threading.Condition()
        self._queue: deque[tuple[Event, int]] = deque()
        self._bytes = self._finished = self.dropped = 0
        self._is_working = self._is_dropping = False
        self._prune_at = 0.0

    def put(self, event: Event, size: int) -> None:
        with self._changed:
            if self._queue and self._bytes + size > self._max_bytes:
                self.dropped += 1
                if not self._is_dropping:
                    logger.warning("the run history cannot keep up with its store, and is dropping events")
                self._is_dropping = True
                return
            self._queue.append((event, size))
            self._bytes += size
            if self._is_working:
                return
            self._is_working = True
        thread = threading.Thread(target=self._work, name="toolhaft-history", daemon=False)
        try:
            thread.start()
        except RuntimeError:  # Python is too far into its exit to start one
            self._work()
        else:
            # An `atexit` function runs after Python has waited for its threads.
            if _is_exiting() and threading.current_thread() is threading.main_thread():
                thread.join()

    def flush(self, timeout: float) -> bool:
        with self._changed:
            goal = self._finished + len(self._queue)
            return self._changed.wait_for(lambda: self._finished >= goal, timeout)

    def _work(self) -> None:
        while True:
            if len(self._queue) < _BATCH and not _is_exiting():
                time.sleep(_GATHER_SECONDS)  # one commit then serves many calls
            with self._changed:
                if not (batch := [event for event, _ in islice(self._queue, _BATCH)]):
                    self._is_working = self._is_dropping = False
                    return
            try:
                self._write([news for event in batch if (news := self._reader.read(event))])
            except StoreError as error:
                logger.error("the run history loses %d events, as the process is ending: %s", len(self._queue), error)
                self._finish(len(self._queue), is_lost=True)
            except Exception:
                logger.exception("the run history could not record %d events", len(batch))
                self._finish(len(batch), is_lost=True)
            else:
                self._finish(len(batch))

    def _write(self, news: list[tuple[Origin, Call]]) -> None:
        """Keep trying while the store is down, until the process ends."""
        has_warned = False
        while news:
            try:
                # First, so that a run whose time is up is not revived by a call with the same ids.
                if time.monotonic() >= self._prune_at and not prune_some(self._tables):
                    self._prune_at = time.monotonic() + min(_PRUNE_SECONDS, self._retention)
                save(self._tables, news, self._retention)
                return
            except StoreError as error:
                if _is_exiting():
                    raise
                if not has_warned:
                    logger.warning("the run history waits for its store: %s", error)
                has_warned = True
                time.sleep(_RETRY_SECONDS)

    def _finish(self, count: int, *, is_lost: bool = False) -> None:
        with self._changed:
            self._bytes -= sum(self._queue.popleft()[1] for _ in range(count))
            self._finished += count
            self.dropped += count * is_lost
            self._changed.notify_all()


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()
