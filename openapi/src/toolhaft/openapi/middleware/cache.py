"""Answers a repeated GET from memory."""

from __future__ import annotations

import re
from hashlib import sha256

import httpx

from toolhaft.openapi.document.models import READ_METHODS
from toolhaft.openapi.http.decoding import CUT
from toolhaft.openapi.http.exchange import exchange_of
from toolhaft.openapi.http.transport import rebuilt
from toolhaft.openapi.middleware.pipeline import CallNext
from toolhaft.tools import Cache

_FORBIDDEN = re.compile(r"no-store|no-cache(?!=)", re.IGNORECASE)  # `no-cache=NAME` is about one header


class CacheMiddleware:
    """Keeps whole 200 replies, apart for each tenant, user and credential. Any write through it empties it.

    A reply marked `no-store` or `no-cache`, or over `max_entry_bytes`, is not kept. `ttl` replaces any `max-age`,
    which frameworks such as Rails set to 0 on every reply.
    """

    def __init__(self, ttl: float = 60.0, max_entries: int = 256, max_entry_bytes: int = 1_000_000) -> None:
        self._entries = Cache(ttl, max_entries).open()
        self._max_entry_bytes = max_entry_bytes
        self._era = object()

    def clear(self) -> None:
        self._era = object()  # a read that began before now may hold the old state, and is filed where none looks
        self._entries.clear()

    async def dispatch(self, request: httpx.Request, call_next: CallNext) -> httpx.Response:
        if request.method not in READ_METHODS:
            try:
                return await call_next(request)
            finally:
                self.clear()
        if request.method != "GET":
            return await call_next(request)
        exchange = exchange_of(request)
        signed = await exchange.authorized(request)
        sent = sha256(repr((str(signed.url), signed.headers.raw, signed.content)).encode()).digest()
        key = self._era, exchange.ctx.tenant, exchange.ctx.user, sent
        if hit := self._entries.get(key):
            return httpx.Response(200, headers=hit[0], content=hit[1], request=request)
        response = await call_next(request)
        keepable = CUT not in response.extensions and not _FORBIDDEN.search(response.headers.get("cache-control", ""))
        if response.status_code == 200 and keepable and len(response.content) <= self._max_entry_bytes:
            self._entries.put(key, (rebuilt(response, response.content).headers.raw, response.content))
        return response
