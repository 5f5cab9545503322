"""Sends a request again after a passing failure, where that is safe."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection
from email.utils import mktime_tz, parsedate_tz

import httpx

from toolhaft.execution import switches
from toolhaft.openapi.document.models import READ_METHODS
from toolhaft.openapi.errors import ExecutionTimeoutError
from toolhaft.openapi.http.exchange import exchange_of
from toolhaft.openapi.http.transport import Unreachable
from toolhaft.openapi.middleware.pipeline import CallNext
from toolhaft.tools import Retry


class RetryMiddleware:
    """Retries reads, and only those writes that cannot take effect twice.

    Args:
        retries: Attempts after the first.
        backoff_factor: Seconds before the first retry; each later wait doubles.
        max_delay: The longest wait. A reply whose `Retry-After` asks for more is returned as it is.
        idempotent: Writes that may be resent, by name or method, beside those that the document marks `x-idempotent`.
        idempotency_header: The header in which this API takes a key. Writes then carry `ctx.idempotency_key` in it.
    """

    def __init__(
        self,
        retries: int = 3,
        *,
        backoff_factor: float = 0.5,
        max_delay: float = 30.0,
        retry_status_codes: Collection[int] = (408, 429, 500, 502, 503, 504),
        idempotent: Collection[str] = (),
        idempotency_header: str | None = None,
    ) -> None:
        self._policy = Retry(retries + 1, delay=backoff_factor, max_delay=max_delay)
        self._statuses = frozenset(retry_status_codes)
        self._idempotent = READ_METHODS | ({idempotent} if isinstance(idempotent, str) else set(idempotent))
        self._header = idempotency_header
        self.supplies = [("header", idempotency_header)] if idempotency_header else []

    async def dispatch(self, request: httpx.Request, call_next: CallNext) -> httpx.Response:
        for attempt in range(1, self._policy.attempts if self._made_repeatable(request) else 1):
            try:
                response = await call_next(request)
            except (Unreachable, ExecutionTimeoutError):
                asked = None
            else:
                asked = _retry_after(response)
                if response.status_code not in self._statuses or (asked or 0) > self._policy.max_delay:
                    return response
            if not switches.instant_retries:
                await asyncio.sleep(self._policy.wait(attempt) if asked is None else asked)
        return await call_next(request)

    def _made_repeatable(self, request: httpx.Request) -> bool:
        exchange = exchange_of(request)
        if self._header and request.method not in READ_METHODS:
            if exchange.ctx.caller and self._header not in request.headers:
                request.headers[self._header] = exchange.ctx.idempotency_key
            if self._header in request.headers:
                return True
        operation = exchange.operation
        declared = operation and (operation.idempotent or operation.aliases & self._idempotent)
        return bool(declared) or request.method in self._idempotent


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    try:
        if value.replace(".", "", 1).isdigit():
            return float(value)
        return max(mktime_tz(date) - time.time(), 0) if (date := parsedate_tz(value)) else None
    except (ValueError, OverflowError):
        return None
