"""Holds the approvals that are given and used in the same moment."""

from __future__ import annotations

import os
import threading
import time

from toolhaft.store import SqliteDatabase, Store

_KEPT = 1000


class MemoryStore:
    """An in-memory store that is made on first need, and keeps the last one or two thousand requests."""

    def __init__(self) -> None:
        # A forked worker cannot use its parent's connection.
        self._by_process: dict[int, Store] = {}
        self._opened = 0
        self._lock = threading.Lock()

    @property
    def store(self) -> Store | None:
        return self._by_process.get(os.getpid())

    def open(self) -> Store:
        """The store, for one more request."""
        with self._lock:
            store = self.store or self._by_process.setdefault(os.getpid(), Store(SqliteDatabase()))
            self._opened += 1
            if self._opened % _KEPT == 0 and self._opened > _KEPT:
                newest = store.requests(limit=_KEPT)  # none, if all were parked and so moved to a lasting store
                store.prune(time.time() - newest[-1].created_at if newest else 0)
            return store
