"""Holds the approvals that are given and used in the same moment."""

from __future__ import annotations

import time

from toolhaft.concurrency import ForkSafeLock, PerProcess
from toolhaft.store import SqliteDatabase, Store

_KEPT = 1000


class MemoryStore:
    """An in-memory store that is made on first need, and keeps the last one or two thousand requests."""

    def __init__(self) -> None:
        self._stores = PerProcess(lambda: Store(SqliteDatabase()))
        self._opened = 0
        self._lock = ForkSafeLock()

    @property
    def store(self) -> Store | None:
        return self._stores.peek()

    def open(self) -> Store:
        """The store, for one more request."""
        with self._lock:
            store = self._stores.get()
            self._opened += 1
            if self._opened % _KEPT == 0 and self._opened > _KEPT:
                newest = store.requests(limit=_KEPT)  # none, if all were parked and so moved to a lasting store
                store.prune(time.time() - newest[-1].created_at if newest else 0)
            return store
