"""Follows a store's feed on one thread, and wakes only the waiters that an entry concerns."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from toolhaft.errors import StoreError

if TYPE_CHECKING:
    from toolhaft.store.store import Store

RECHECK_SECONDS = 1.0
logger = logging.getLogger("toolhaft")


class Watcher:
    """The waiters of one process. Its thread runs only while there are any."""

    def __init__(self) -> None:
        self._waiters: dict[str | None, set[Callable[[], object]]] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @contextmanager
    def waking(self, store: Store, request_id: str | None, wake: Callable[[], object]) -> Iterator[None]:
        """Inside the block, call `wake` when the feed has news of this request or, with None, of any."""
        with self._lock:
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, args=(store,), name="toolhaft-watcher", daemon=True)
                self._thread.start()
            self._waiters.setdefault(request_id, set()).add(wake)
        try:
            yield
        finally:
            with self._lock:
                self._waiters[request_id].remove(wake)
                if not self._waiters[request_id]:
                    del self._waiters[request_id]

    def _run(self, store: Store) -> None:
        for news in _news(store):
            with self._lock:
                if not self._waiters:
                    self._thread = None
                    return
                for request_id in self._waiters if news is None else news:
                    for wake in self._waiters.get(request_id, ()):
                        wake()


def _news(store: Store) -> Iterator[set[str | None] | None]:
    """A few times a second, whom to wake. None means all, as when it is not known what they have missed."""
    seen, recheck_at = None, 0.0
    while True:
        try:
            with closing(store.database.changes()) as changes:
                for changed in changes:
                    # Nobody commits an expiry unasked, and a notification can be lost.
                    if is_due := time.monotonic() >= recheck_at:
                        store.expire()
                        recheck_at = time.monotonic() + RECHECK_SECONDS
                    end = store.feed_position() if changed or is_due else seen
                    if seen is None or end is None or end < seen:  # a database that was restored goes back
                        yield None
                    else:
                        entries = "SELECT request_id FROM toolhaft_feed WHERE position > ? AND position <= ?"
                        found = store.database.query(entries, (seen, end)) if end > seen else []
                        yield {None, *(request_id for (request_id,) in found)} if found else set()
                    seen = end
        except StoreError as error:
            logger.debug("cannot watch the store: %s", error)
        yield set()
        time.sleep(RECHECK_SECONDS / 4)
