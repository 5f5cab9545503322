"""What middleware and providers know about the call that a request serves."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import httpx

from toolhaft.execution import Driver
from toolhaft.openapi.http.redaction import SENSITIVE_NAME
from toolhaft.tools import ToolContext

if TYPE_CHECKING:
    from toolhaft.openapi.auth.providers import RequestProvider
    from toolhaft.openapi.document.models import Operation

EXTENSION = "toolhaft"


@dataclass(slots=True, repr=False)
class Exchange:
    """One call, which may take several requests."""

    ctx: ToolContext
    operation: Operation | None
    """None for `request`, which names no operation."""
    driver: Driver
    provider: RequestProvider | None
    max_response_bytes: int
    secrets: set[str] = field(default_factory=set)
    """Values to strike from replies and errors. A provider adds to it."""
    on_unauthorized: list[Any] = field(default_factory=list)
    """A provider's functions to call after a 401. If one returns True, the request is sent once more."""

    async def authorized(self, request: httpx.Request) -> httpx.Request:
        """A copy with credentials, so that the request which middleware holds never has any."""
        if self.provider is None:
            return request
        signed = resent(request)
        signed = await self.driver.settle(self.provider.apply(signed)) or signed
        # Covers providers that declare no secrets.
        for name, value in set(signed.headers.raw).difference(request.headers.raw):
            self.secrets.update(_secrets_in(name.decode(), value.decode(errors="replace"), request))
        if signed.url.query != request.url.query:
            added = set(signed.url.params.multi_items()) - set(request.url.params.multi_items())
            self.secrets.update(value for name, value in added if SENSITIVE_NAME.search(name))
        return signed


def _secrets_in(name: str, value: str, unsigned: httpx.Request) -> list[str]:
    if name.lower() == "cookie":
        own = unsigned.headers.get("cookie", "").split("; ")
        return [each.partition("=")[2] for each in value.split("; ") if each not in own]
    return [value.rpartition(" ")[2]] if SENSITIVE_NAME.search(name) else []


def exchange_of(request: httpx.Request) -> Exchange:
    """The call that `request` belongs to: its context and its operation."""
    exchange: Exchange = request.extensions[EXTENSION]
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
