"""`asyncio.Semaphore` belongs to one loop and `threading.Semaphore` would block one, so each call awaits a future."""

from concurrent.futures import Future
from contextvars import ContextVar

from toolhaft import LimitReached, Policy, ToolResult
from toolhaft.execution import ForkSafeLock, PerProcess, Proceed, ValidCall, started_future, wait_for


class ConcurrencyLimit(Policy):
    def __init__(self, limit: int, max_wait: float = 60) -> None:
        """Run `limit` calls at a time, in order of arrival, and refuse one that has waited `max_wait` seconds."""
        self._limit, self._max_wait, self._lock = limit, max_wait, ForkSafeLock()
        self._queue = PerProcess(list[Future[None]])  # the first `limit` are running, and the rest are waiting
        self._own_turn: ContextVar[Future[None] | None] = ContextVar("turn", default=None)

    async def wrap(self, call: ValidCall, proceed: Proceed) -> ToolResult:
        if self._own_turn.get() in (queue := self._queue.get()):  # a nested call would wait for its own caller
            return await proceed()
        token = self._own_turn.set(turn := started_future())
        queue.append(turn)
        try:
            if turn not in queue[: self._limit]:
                await wait_for(turn, self._max_wait)
                if not turn.done():
                    raise LimitReached("Too many calls are running. Try again later.")
            return await proceed()
        finally:
            self._own_turn.reset(token)
            with self._lock:
                queue.remove(turn)
                for waiting in (each for each in queue[: self._limit] if not each.done()):
                    waiting.set_result(None)
