"""What middleware and providers know about the call that a request serves."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, TypeVar

import httpx

from toolhaft.errors import NotStarted, ToolhaftError
from toolhaft.execution import is_pause_signal, settle
from toolhaft.openapi.errors import AuthenticationError
from toolhaft.openapi.http.redaction import SENSITIVE_NAME
from toolhaft.tools import ToolContext

if TYPE_CHECKING:
    from toolhaft.openapi.auth.providers import RequestProvider
    from toolhaft.openapi.document.models import Operation

T = TypeVar("T")
EXTENSION = "toolhaft"

logger = logging.getLogger("toolhaft.openapi")


@dataclass(slots=True, repr=False)
class ApiCallState:
    """One call, which may take several requests."""

    ctx: ToolContext
    operation: Operation | None
    """None for `request`, which names no operation."""
    provider: RequestProvider | None
    timeout: float
    max_response_bytes: int
    sent: bool = False
    """Whether any of its requests may have been acted on."""
    secrets: set[str] = field(default_factory=set)
    """Values to strike from replies and errors. A provider adds to it."""
    on_unauthorized: list[Any] = field(default_factory=list)
    """A provider's functions to call after a 401, sync or async. If one gives a true value, the request is resent."""

    async def authorized(self, request: httpx.Request, deadline: float | None = None) -> httpx.Request:
        """A copy with credentials, so that the request which middleware holds never has any."""
        if self.provider is None:
            return request
        signed = resent(request)
        try:
            if isawaitable(applied := self.provider.apply(signed)):
                applied = await settle(_in_time(applied, deadline - time.monotonic() if deadline else self.timeout))
        except Exception as error:
            if isinstance(error, ToolhaftError) or is_pause_signal(error):
                raise
            logger.error("A function that gives credentials raised.", exc_info=error)
            raise AuthenticationError("The request was not sent: its credentials could not be read.") from error
        signed = applied or signed
        # Covers providers that declare no secrets.
        for name, value in set(signed.headers.raw).difference(request.headers.raw):
            self.secrets.update(_secrets_in(name.decode(), value.decode(errors="replace"), request))
        if signed.url.query != request.url.query:
            added = set(signed.url.params.multi_items()) - set(request.url.params.multi_items())
            self.secrets.update(value for name, value in added if SENSITIVE_NAME.search(name))
        return signed

    async def renew(self, deadline: float) -> bool:
        """Tell the providers of a 401, and say whether one of them now has another credential."""
        renewed = False
        for renew in self.on_unauthorized:
            if isawaitable(answer := renew()):
                answer = await settle(_in_time(answer, deadline - time.monotonic()))
            renewed |= bool(answer)
        return renewed


async def _in_time(applied: Awaitable[T], seconds: float) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await applied
    except TimeoutError:
        raise AuthenticationError("The request was not sent: its credentials did not come in time.") from None
    except NotStarted as error:  # an earlier request of this call may have been sent
        raise AuthenticationError(str(error)) from None


def _secrets_in(name: str, value: str, unsigned: httpx.Request) -> list[str]:
    if name.lower() == "cookie":
        own = unsigned.headers.get("cookie", "").split("; ")
        return [each.partition("=")[2] for each in value.split("; ") if each not in own]
    return [value.rpartition(" ")[2]] if SENSITIVE_NAME.search(name) else []


def exchange_of(request: httpx.Request) -> ApiCallState:
    """The call that `request` belongs to: its context and its operation."""
    exchange: ApiCallState = request.extensions[EXTENSION]
    return exchange


def resent(request: httpx.Request, url: httpx.URL | None = None) -> httpx.Request:
    """A copy of `request`, optionally for another URL on the same origin."""
    copy = httpx.Request(
        request.method,
        url or request.url,
        headers=request.headers,
        stream=request.stream,
        extensions=request.extensions,
    )
    copy.read()
    return copy


def with_query_value(url: httpx.URL, name: str, value: object) -> httpx.URL:
    """`url` with one value for `name`. The rest of the query keeps its exact spelling, which httpx's own would lose."""
    kept = [pair for pair in url.query.decode().split("&") if pair and name not in httpx.QueryParams(pair)]
    return url.copy_with(query="&".join([*kept, str(httpx.QueryParams({name: str(value)}))]).encode())
