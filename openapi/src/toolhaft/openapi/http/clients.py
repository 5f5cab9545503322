"""Pooled httpx clients, for blocking calls and for each event loop, and a bounded request on them."""

from __future__ import annotations

import asyncio
import math
import threading
import time
import weakref
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from http.cookiejar import CookieJar
from ssl import SSLContext
from typing import Any, Generic, NamedTuple, TypeVar

import httpx

from toolhaft.execution import PerProcess, in_thread
from toolhaft.openapi.http import deadline as deadlines
from toolhaft.openapi.http.decoding import Body
from toolhaft.openapi.http.redaction import masked_in_logs

C = TypeVar("C", httpx.Client, httpx.AsyncClient)

MAX_REDIRECTS = 10
# An httpx pool scans all its connections and its whole queue for each request. So calls wait for their turn here, and
# are spread over small pools.
_AT_ONCE = 100
_PER_CLIENT = 5
# Connecting gives up just before the deadline, so that its failure is known to have sent nothing.
_CONNECT_SHARE = 0.95
_STALLED = "the reply had not ended when its time was up"


class _NoCookies(CookieJar):
    """A client serves every user, so it must remember none of them."""

    def extract_cookies(self, response: Any, request: Any) -> None:
        pass


@cache
def _tls() -> SSLContext:
    return httpx.create_ssl_context()  # most of the cost of a new client


class _Clients(Generic[C]):
    """Lends clients, made when first needed, to at most `_AT_ONCE` requests."""

    def __init__(self, kind: Callable[..., C]) -> None:
        self._kind: Callable[..., C] = kind
        self._free = list(reversed(range(_AT_ONCE)))
        self.made: dict[int, C] = {}

    @contextmanager
    def lent(self) -> Iterator[C]:
        place = self._free.pop()
        try:
            number = place // _PER_CLIENT
            yield self.made.get(number) or self.made.setdefault(number, self._kind(verify=_tls(), cookies=_NoCookies()))
        finally:
            self._free.append(place)


class _OfLoop(NamedTuple):
    clients: _Clients[httpx.AsyncClient]
    turns: asyncio.Semaphore
    keeper: AsyncGenerator[None, None]


class ClientPool:
    """A client that is given is used as it is, and its owner closes it.

    Both ways to fetch follow no redirect, end at `deadline` (by `time.monotonic`), and read up to `limit` decoded
    bytes. A body that meets either bound is marked as cut. They raise httpx's errors.
    """

    def __init__(self, client: httpx.Client | httpx.AsyncClient | None = None) -> None:
        self._given = client
        self._blocking = PerProcess(lambda: (_Clients(httpx.Client), threading.Semaphore(_AT_ONCE)))
        self._by_loop: PerProcess[dict[asyncio.AbstractEventLoop, _OfLoop]] = PerProcess(dict)
        weakref.finalize(self, _close, self._blocking)

    def fetch(self, request: httpx.Request, deadline: float, limit: int, silence: float = math.inf) -> httpx.Response:
        """`silence` is the longest wait for any one step."""
        if isinstance(self._given, httpx.Client):
            return _fetch(self._given, request, deadline, limit, silence)
        clients, turns = self._blocking.get()
        if not turns.acquire(timeout=min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)):
            raise httpx.PoolTimeout("no connection was free")
        try:
            with clients.lent() as client:
                return _fetch(client, request, deadline, limit, silence)
        finally:
            turns.release()

    async def afetch(self, request: httpx.Request, deadline: float, limit: int) -> httpx.Response:
        if isinstance(self._given, httpx.Client):
            return await in_thread(self.fetch, request, deadline, limit)
        if self._given:
            return await _afetch(self._given, request, deadline, limit)
        clients, turns, _ = await self._of_loop()
        try:
            async with asyncio.timeout(deadline - time.monotonic() if turns.locked() else None):
                await turns.acquire()
        except TimeoutError:
            raise httpx.PoolTimeout("no connection was free") from None
        try:
            with clients.lent() as client:
                return await _afetch(client, request, deadline, limit)
        finally:
            turns.release()

    async def _of_loop(self) -> _OfLoop:
        loop, by_loop = asyncio.get_running_loop(), self._by_loop.get()
        if loop not in by_loop:
            for ended in [other for other in list(by_loop) if other.is_closed()]:
                by_loop.pop(ended, None)
            clients = _Clients(httpx.AsyncClient)
            by_loop[loop] = _OfLoop(clients, asyncio.Semaphore(_AT_ONCE), _until_loop_ends(clients))
            await anext(by_loop[loop].keeper)
        return by_loop[loop]

    def close(self) -> None:
        """Close the blocking clients. Each loop's close with their loop, or by `aclose`."""
        _close(self._blocking)

    async def aclose(self) -> None:
        self.close()
        if entry := self._by_loop.get().pop(asyncio.get_running_loop(), None):
            await entry.keeper.aclose()


def _close(blocking: PerProcess[tuple[_Clients[httpx.Client], threading.Semaphore]]) -> None:
    for client in list(held[0].made.values()) if (held := blocking.take()) else ():
        client.close()


async def _until_loop_ends(clients: _Clients[httpx.AsyncClient]) -> AsyncGenerator[None, None]:
    """A loop finalises its generators as it shuts down: the one chance to close its connections."""
    try:
        yield
    finally:
        for client in list(clients.made.values()):
            await client.aclose()


def _timeouts(deadline: float, silence: float = math.inf) -> dict[str, float]:
    if (left := min(deadline - time.monotonic(), silence)) <= 0:
        raise httpx.PoolTimeout("no time was left")
    return {"pool": left * _CONNECT_SHARE, "connect": left * _CONNECT_SHARE, "read": left, "write": left}


def _fetch(client: httpx.Client, request: httpx.Request, deadline: float, limit: int, silence: float) -> httpx.Response:
    request.extensions = {**request.extensions, "timeout": _timeouts(deadline, silence)}
    request.extensions["trace"] = deadlines.watch_connections
    token, body = deadlines.current.set(deadline), None
    try:
        with masked_in_logs():
            response = client.send(request, stream=True, follow_redirects=False)
            try:
                body = Body(response, limit)
                for chunk in response.iter_raw() if body.is_awaited else ():
                    if not body.takes(chunk):
                        break
                    if time.monotonic() > deadline:  # a transport of the host's may have no socket to watch
                        raise httpx.ReadTimeout("timed out")
            finally:
                response.close()
    except httpx.ReadTimeout:
        if body is None:
            raise
        body.cut = _STALLED
    finally:
        deadlines.current.reset(token)
    return body.reply()


async def _afetch(client: httpx.AsyncClient, request: httpx.Request, deadline: float, limit: int) -> httpx.Response:
    request.extensions = {**request.extensions, "timeout": _timeouts(deadline)}
    response: httpx.Response | None = None
    body: Body | None = None
    try:
        with masked_in_logs():
            async with asyncio.timeout(deadline - time.monotonic()):
                response = await client.send(request, stream=True, follow_redirects=False)
                body = Body(response, limit)
                if body.is_awaited:
                    async for chunk in response.aiter_raw():
                        if not body.takes(chunk):
                            break
                return body.reply()
    except (TimeoutError, httpx.ReadTimeout):
        if body is None:
            raise httpx.ReadTimeout("timed out") from None
        body.cut = _STALLED
        return body.reply()
    finally:
        if response is not None:
            await response.aclose()
