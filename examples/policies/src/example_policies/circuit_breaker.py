"""Spares a failing service, and the model the wait for it."""

import math
import time
from collections.abc import Callable

from toolhaft import LimitReached, Policy, ToolResult
from toolhaft.execution import ForkSafeLock, Proceed, ValidCall


class CircuitBreaker(Policy):
    def __init__(self, failures: int = 5, rest: float = 30, clock: Callable[[], float] = time.monotonic) -> None:
        """After `failures` of a tool in a row for one tenant, try it only once in each `rest` seconds."""
        self._failures, self._rest, self._clock, self._lock = failures, rest, clock, ForkSafeLock()
        self._failing: dict[object, tuple[int, float]] = {}  # how many failures in a row, and when to try again

    async def wrap(self, call: ValidCall, proceed: Proceed) -> ToolResult:
        key = call.ctx.tenant, call.spec.name
        with self._lock:
            count, retry_at = self._failing.get(key, (0, 0))
            if count >= self._failures:
                if (left := retry_at - self._clock()) > 0:
                    raise LimitReached(f"This tool keeps failing. Try again in {math.ceil(left)} seconds.")
                self._failing[key] = count, self._clock() + self._rest  # this call is the one trial
        result = await proceed()
        with self._lock:
            if result.error is None:
                self._failing.pop(key, None)
            elif result.error.kind in ("tool_error", "timeout"):
                self._failing[key] = self._failing.get(key, (0, 0))[0] + 1, self._clock() + self._rest
        return result
