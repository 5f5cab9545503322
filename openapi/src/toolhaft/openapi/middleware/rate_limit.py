"""Spaces requests out."""

from __future__ import annotations

import asyncio
import math
import threading
import time

import httpx

from toolhaft.errors import ConfigError
from toolhaft.execution import PerProcess
from toolhaft.openapi.errors import HTTPExecutionError
from toolhaft.openapi.middleware.pipeline import CallNext


class RateLimitMiddleware:
    """Lets `burst` requests go at once, and the rest at the given rate, across all threads and loops.

    A request that would wait over `max_wait` seconds is refused, and takes no turn.
    """

    def __init__(self, requests_per_second: float = 5.0, burst: int = 1, max_wait: float = 300.0) -> None:
        if not (requests_per_second > 0 and burst >= 1):
            raise ConfigError("requests_per_second must be above 0, and burst at least 1")
        self._interval = 1 / requests_per_second
        self._credit = (burst - 1) * self._interval
        self._max_wait = max_wait
        self._due = -math.inf
        self._lock = PerProcess(threading.Lock)

    async def dispatch(self, request: httpx.Request, call_next: CallNext) -> httpx.Response:
        with self._lock.get():
            now = time.monotonic()
            wait = self._due - self._credit - now
            if wait > self._max_wait:
                raise HTTPExecutionError(f"The request was not sent: the rate limit allows the next in {wait:.0f} s.")
            self._due = max(self._due, now) + self._interval
        if wait > 0:
            await asyncio.sleep(wait)
        return await call_next(request)
