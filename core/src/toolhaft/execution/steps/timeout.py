"""The time that an attempt has left."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Counts down, except while a nested call waits for a reviewer."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + min(seconds, threading.TIMEOUT_MAX)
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
