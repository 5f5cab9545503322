"""HTTP transports that send a provider client's requests, signed, to the proxy."""

from __future__ import annotations

import asyncio
import re
import ssl
from collections.abc import Generator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import httpx2

from toolhaft.execution import PerProcess
from toolhaft.guardian import wire
from toolhaft.guardian.errors import CannotRoute, GuardianError, ProxyRefused, ProxyUnreachable, unswallowable
from toolhaft.guardian.keys import load_key
from toolhaft.guardian.signing import Message, Signer

if TYPE_CHECKING:
    from toolhaft.guardian.agent import Agent

_RoundTrips = Generator[httpx2.Request, httpx2.Response, httpx2.Response]
# The x-stainless headers are the providers' telemetry, which the proxy would not pass on.
_NOT_SENT = re.compile(rb"(?i)host|authorization|(x-)?api-key|content-length|transfer-encoding|x-stainless-.*")
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
# For a client that sets none, as LangChain's do not. The proxy gives up on its provider first, and says so.
_LONGEST_WAITS = httpx2.Timeout(wire.UPSTREAM_TIMEOUT + 60, connect=30).as_dict()
_REGISTER_TIMEOUT = httpx2.Timeout(30).as_dict()


def require_routable(url: httpx2.URL, proxy: httpx2.URL) -> None:
    """Refuse a client that is aimed at a service which the proxy does not stand in for."""
    if not (url.host in wire.API_HOSTS.values() or url.host == proxy.host or wire.is_loopback(url.host)):
        raise CannotRoute(
            f"a client aimed at {url.host} cannot be routed: the proxy stands in for OpenAI's and Anthropic's "
            "APIs. Leave the client's base URL unset; the proxy's options choose the server behind it"
        )


class Link:
    """An agent's connection to its proxy. Nothing is read or opened until the first request."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.proxy = httpx2.URL(agent.guardian.url)
        self._registered = False
        self._envelopes = lru_cache(maxsize=32)(self._envelope)
        self._pool = PerProcess(lambda: httpx2.HTTPTransport(verify=self._tls, limits=_LIMITS))
        self._async_pools: PerProcess[dict[asyncio.AbstractEventLoop, httpx2.AsyncHTTPTransport]] = PerProcess(dict)

    @cached_property
    def _signer(self) -> Signer:
        return Signer(self.agent.name, load_key(self.agent.name, self.agent.guardian.keys))

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        if self.proxy.scheme == "https":
            return self.agent.guardian.tls or httpx2.create_ssl_context()
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and loads no certificates

    def _async_pool(self) -> httpx2.AsyncHTTPTransport:
        """A connection belongs to the event loop that opened it."""
        loop, pools = asyncio.get_running_loop(), self._async_pools.get()
        if (pool := pools.get(loop)) is None:
            for closed in [each for each in list(pools) if each.is_closed()]:
                pools.pop(closed, None)
            pool = pools[loop] = httpx2.AsyncHTTPTransport(verify=self._tls, limits=_LIMITS)
        return pool

    def registration(self) -> _RoundTrips:
        request = httpx2.Request(
            "POST",
            self.proxy.join(wire.REGISTER_PATH),
            content=self.agent.definition.canonical(self.agent.name),
            headers={"content-type": "application/json"},
            extensions={"timeout": _REGISTER_TIMEOUT},
        )
        response = yield self._signed(request)
        if wire.REFUSAL_HEADER not in response.headers:
            if response.headers.get(wire.DEFINITION_HEADER) != self.agent.id:
                raise ProxyUnreachable(f"{self.proxy} is not a guardian proxy (HTTP {response.status_code})")
            self._registered = True
        return response

    def call(self, request: httpx2.Request) -> _RoundTrips:
        """The requests that one call takes: the definition goes first, once, or again if the proxy lacks it."""
        if self._registered:
            response = yield self._signed(request)
            if response.headers.get(wire.REFUSAL_HEADER) != "unknown_definition":
                return response
        require_routable(request.url, self.proxy)  # before anything is sent
        response = yield from self.registration()
        return response if wire.REFUSAL_HEADER in response.headers else (yield self._signed(request))

    def _envelope(
        self, method: str, aim: str, given: tuple[tuple[bytes, bytes], ...]
    ) -> tuple[httpx2.URL, httpx2.Headers, Message]:
        """For where a client is aimed and its headers: the proxy's URL, the headers to send, and what to sign."""
        require_routable(url := httpx2.URL(aim), self.proxy)
        path, mark, query = url.raw_path.decode("ascii").partition("?")
        target = next((each for each in wire.ENDPOINTS if path.endswith(each.removeprefix("/v1"))), path) + mark + query
        headers = httpx2.Headers([(b"host", self.proxy.netloc), *given])
        headers[wire.DEFINITION_HEADER] = self.agent.id
        if url.host not in wire.API_HOSTS.values() and url.netloc != self.proxy.netloc:
            headers[wire.LOCAL_HEADER] = "1"
        return httpx2.URL(self.agent.guardian.url + target), headers, Message.of(method, target, headers.items())

    def _signed(self, request: httpx2.Request) -> httpx2.Request:
        given = tuple(header for header in request.headers.raw if not _NOT_SENT.fullmatch(header[0]))
        url, headers, message = self._envelopes(request.method, str(request.url), given)
        stream = httpx2.ByteStream(body := request.content)
        waits = {
            kind: seconds for kind, seconds in request.extensions.get("timeout", {}).items() if seconds is not None
        }
        extensions = {**request.extensions, "timeout": _LONGEST_WAITS | waits}
        signed = httpx2.Request(request.method, url, headers=headers, stream=stream, extensions=extensions)
        signed.headers.update({**self._signer.headers_for(message, body), "content-length": str(len(body))})
        return signed

    def run(self, trips: _RoundTrips) -> httpx2.Response:
        try:
            request = next(trips)
            while True:
                response = self._pool.get().handle_request(request)
                if _is_ours(request, response):
                    response.read()
                request = trips.send(response)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        except (GuardianError, httpx2.ConnectError) as error:
            raise self._explained(error) from None

    async def arun(self, trips: _RoundTrips) -> httpx2.Response:
        try:
            request = next(trips)
            while True:
                response = await self._async_pool().handle_async_request(request)
                if _is_ours(request, response):
                    await response.aread()
                request = trips.send(response)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        except (GuardianError, httpx2.ConnectError) as error:
            raise self._explained(error) from None

    def _explained(self, error: GuardianError | httpx2.ConnectError) -> Exception:
        if isinstance(error, GuardianError):
            return unswallowable(error)
        # It stays a connection error, so that clients retry while the proxy restarts.
        return httpx2.ConnectError(
            f"no guardian proxy answers at {self.proxy} ({error}). "
            "Start one with `toolhaft guardian proxy`, or set TOOLHAFT_GUARDIAN_URL"
        )


def _is_ours(request: httpx2.Request, response: httpx2.Response) -> bool:
    return wire.REFUSAL_HEADER in response.headers or request.url.path == wire.REGISTER_PATH


def raise_refusal(response: httpx2.Response) -> None:
    if code := response.headers.get(wire.REFUSAL_HEADER):
        raise unswallowable(ProxyRefused(code, response.json()["error"]["message"], response.status_code))


class SigningTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """With `raising`, the proxy's refusal is an exception, which no retry or fallback can take for an outage."""

    def __init__(self, link: Link, *, raising: bool) -> None:
        self.link = link
        self._raising = raising

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        request.read()
        return self._answer(self.link.run(self.link.call(request)))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await request.aread()
        return self._answer(await self.link.arun(self.link.call(request)))

    def _answer(self, response: httpx2.Response) -> httpx2.Response:
        if self._raising:
            raise_refusal(response)
        return response
