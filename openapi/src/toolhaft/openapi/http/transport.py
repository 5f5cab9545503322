"""Sends one request: credentials, redirects within the origin, and a bounded, redacted reply."""

from __future__ import annotations

import time
from contextlib import suppress
from functools import partial

import httpx

from toolhaft.execution import is_blocking
from toolhaft.openapi.document.media import kind_of
from toolhaft.openapi.document.models import READ_METHODS
from toolhaft.openapi.errors import ExecutionTimeoutError, HTTPExecutionError
from toolhaft.openapi.http.clients import MAX_REDIRECTS, ClientPool
from toolhaft.openapi.http.exchange import ApiCallState, exchange_of, resent
from toolhaft.openapi.http.redaction import redact, still_json
from toolhaft.openapi.urls import origin, without_secrets

_ABOUT_THE_BYTES = (b"content-encoding", b"content-length", b"transfer-encoding")
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.UnsupportedProtocol)


class Unreachable(HTTPExecutionError):
    """No whole answer came, so trying again may help."""


class Transport:
    def __init__(self, pool: ClientPool) -> None:
        self._pool = pool

    async def send(self, request: httpx.Request) -> httpx.Response:
        """The timeout covers all of it: credentials, redirects and the body."""
        return await self._send(request, time.monotonic() + exchange_of(request).timeout)

    async def _send(self, request: httpx.Request, deadline: float) -> httpx.Response:
        exchange = exchange_of(request)
        renewed = False
        for _ in range(MAX_REDIRECTS):
            exchange.on_unauthorized.clear()
            sent_before = exchange.sent
            response = await self._once(await exchange.authorized(request, deadline), exchange, deadline)
            location = response.headers.get("location") if response.status_code // 100 == 3 else None
            if response.status_code == 401:  # the server did nothing, so even a write may go again
                exchange.sent = sent_before
            if response.status_code == 401 and not renewed and await exchange.renew(deadline):
                renewed = True
            elif location and (following := _redirected(request, response.status_code, location)):
                if request.method not in READ_METHODS and following.method != request.method:
                    return await self._outcome(following, deadline) or _redacted(response, request, exchange)
                request = following
            else:
                return _redacted(response, request, exchange)
        raise HTTPExecutionError(f"The server redirected more than {MAX_REDIRECTS} times.")

    async def _outcome(self, request: httpx.Request, deadline: float) -> httpx.Response | None:
        """The page that a write points to. If that fails, the write did not, and must not seem to."""
        with suppress(HTTPExecutionError):
            if not (response := await self._send(request, deadline)).is_error:
                return response
        return None

    async def _once(self, request: httpx.Request, exchange: ApiCallState, deadline: float) -> httpx.Response:
        sent_before, exchange.sent = exchange.sent, True
        try:
            if is_blocking():
                return self._pool.fetch(request, deadline, exchange.max_response_bytes)
            return await self._pool.afetch(request, deadline, exchange.max_response_bytes)
        except httpx.HTTPError as error:
            exchange.sent = sent_before or not isinstance(error, (*_UNSENT, httpx.LocalProtocolError))
            failure = self._failure(error, request, exchange)
        raise failure  # outside the handler: httpx's exception holds the request, credentials and all

    def _failure(self, error: httpx.HTTPError, request: httpx.Request, exchange: ApiCallState) -> HTTPExecutionError:
        if isinstance(error, httpx.LocalProtocolError):  # its text quotes the header
            return HTTPExecutionError("The request was not sent: a header holds an illegal character.")
        target = f"{request.method} {without_secrets(request.url)}"
        doubt = "" if isinstance(error, _UNSENT) or request.method in READ_METHODS else " It may have taken effect."
        if isinstance(error, httpx.TimeoutException):
            return ExecutionTimeoutError(f"{target} got no answer within {exchange.timeout:g} seconds.{doubt}")
        cause = redact(str(error).encode(), exchange.secrets, is_error=True).decode().rstrip(".")
        return Unreachable(f"{target} failed: {cause or type(error).__name__}.{doubt}")


def rebuilt(
    response: httpx.Response, content: bytes, headers: list[tuple[bytes, bytes]] | None = None
) -> httpx.Response:
    """A reply like `response` that holds `content`, already decoded."""
    kept = [pair for pair in headers or response.headers.raw if pair[0].lower() not in _ABOUT_THE_BYTES]
    return httpx.Response(response.status_code, headers=kept, content=content, extensions=response.extensions)


def _redacted(response: httpx.Response, request: httpx.Request, exchange: ApiCallState) -> httpx.Response:
    if exchange.secrets:
        strike = partial(redact, secrets=exchange.secrets, is_error=not response.is_success)
        kind = kind_of(response.headers.get("content-type", "text/plain"))
        # Changing the bytes of a download would corrupt it.
        is_download = response.is_success and kind == "binary" and b"\0" in response.content
        content = response.content if is_download else strike(response.content)
        if kind == "json" and content != response.content:
            content = still_json(content)
        values = b"\n".join([value for _, value in response.headers.raw])
        if content != response.content or strike(values) != values:
            response = rebuilt(response, content, [(name, strike(value)) for name, value in response.headers.raw])
    response.request = request
    return response


def _redirected(request: httpx.Request, status: int, location: str) -> httpx.Request | None:
    """The request that follows a redirect, if it stays on the origin and keeps its meaning."""
    url = same_origin_link(request.url, location)
    if url and (status in (307, 308) or (request.method in ("GET", "HEAD") and status in (301, 302, 303))):
        return resent(request, url)
    if url and status == 303:
        headers = [pair for pair in request.headers.raw if not pair[0].lower().startswith(b"content-")]
        return httpx.Request("GET", url, headers=headers, extensions=request.extensions)
    return None


def same_origin_link(base: httpx.URL, link: str) -> httpx.URL | None:
    try:
        url = base.join(link)
        return url if origin(url) == origin(base) and url.userinfo == base.userinfo else None
    except (httpx.InvalidURL, ValueError):
        return None
