"""Pooled httpx clients: one for blocking calls, and one for each event loop."""

from __future__ import annotations

import asyncio
import os
import threading
import weakref
from collections.abc import AsyncGenerator
from functools import cache
from http.cookiejar import CookieJar
from ssl import SSLContext
from typing import Any

import httpx

MAX_REDIRECTS = 10


class _NoCookies(CookieJar):
    """A client serves every user, so it must remember none of them."""

    def extract_cookies(self, response: Any, request: Any) -> None:
        pass


@cache
def _tls() -> SSLContext:
    return httpx.create_ssl_context()  # most of the cost of a new client


class ClientPool:
    """A client that is given is used as it is, and its owner closes it."""

    def __init__(self, client: httpx.Client | httpx.AsyncClient | None = None) -> None:
        self.given = client
        self._lock = threading.Lock()
        self._blocking: dict[int, httpx.Client] = {}
        self._by_loop: dict[asyncio.AbstractEventLoop, tuple[httpx.AsyncClient, AsyncGenerator[None, None]]] = {}

    @property
    def blocking(self) -> httpx.Client:
        if isinstance(self.given, httpx.Client):
            return self.given
        process = os.getpid()  # a forked child must not write to its parent's connections
        with self._lock:
            if process not in self._blocking:
                client = self._blocking[process] = httpx.Client(verify=_tls(), cookies=_NoCookies())
                weakref.finalize(self, client.close)
            return self._blocking[process]

    async def _for_loop(self) -> httpx.AsyncClient:
        if isinstance(self.given, httpx.AsyncClient):
            return self.given
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            client = httpx.AsyncClient(verify=_tls(), cookies=_NoCookies())
            keeper = _until_loop_ends(client)
            with self._lock:
                self._by_loop = {other: each for other, each in self._by_loop.items() if not other.is_closed()}
                self._by_loop[loop] = client, keeper
            await anext(keeper)
        return self._by_loop[loop][0]

    def send(self, request: httpx.Request) -> httpx.Response:
        """The reply with its body unread, and no redirect followed."""
        if self.given:
            return self.blocking.send(request, stream=True, follow_redirects=False)
        # Our own clients only choose the proxy. Their auth, cookie and redirect steps would be a tenth of a call.
        return self.blocking._transport_for_url(request.url).handle_request(request)

    async def asend(self, request: httpx.Request) -> httpx.Response:
        client = await self._for_loop()
        if self.given:
            return await client.send(request, stream=True, follow_redirects=False)
        return await client._transport_for_url(request.url).handle_async_request(request)

    def close(self) -> None:
        """Close the blocking client. Each loop's closes with its loop, or by `aclose`."""
        with self._lock:
            client = self._blocking.pop(os.getpid(), None)
        if client:
            client.close()

    async def aclose(self) -> None:
        self.close()
        with self._lock:
            entry = self._by_loop.pop(asyncio.get_running_loop(), None)
        if entry:
            await entry[1].aclose()


async def _until_loop_ends(client: httpx.AsyncClient) -> AsyncGenerator[None, None]:
    """A loop finalises its generators as it shuts down: the one chance to close its connections."""
    try:
        yield
    finally:
        await client.aclose()
