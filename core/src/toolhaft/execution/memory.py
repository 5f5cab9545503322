"""Holds the approvals that are given and used in the same moment."""

from __future__ import annotations

import threading
import time

from toolhaft.store import SqliteDatabase, Store

_KEPT = 1000


class MemoryStore:
    """An in-memory store that is made on first need, and keeps the last one or two thousand requests."""

    def __init__(self) -> None:
        self.store: Store | None = None
        self._opened = 0
        self._lock = threading.Lock()

    def open(self) -> Store:
        """The store, for one more request."""
        with self._lock:
            self.store = self.store or Store(SqliteDatabase())
            self._opened += 1
            if self._opened % _KEPT == 0 and self._opened > _KEPT:
                self.store.prune(time.time() - self.store.requests(limit=_KEPT)[-1].created_at)
            return self.store
