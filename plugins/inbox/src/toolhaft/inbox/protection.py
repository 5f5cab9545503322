"""Host and cross-site checks, and the headers that confine the page."""

from __future__ import annotations

import ipaddress
import re

import httpx
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolhaft.errors import ConfigError
from toolhaft.inbox.replies import refusal

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def web_address(url: str, what: str) -> httpx.URL:
    """`url`, parsed. The error does not repeat it, as it may hold a secret."""
    try:
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    except httpx.InvalidURL:
        pass
    raise ConfigError(f"{what} must be a whole URL that starts with https:// or http://")


class Protection:
    """Answers only under loopback names and the inbox's own, and takes no change from another site's page.

    The API reads no cookie, so a browser has no credential that it would send unasked.
    """

    def __init__(self, app: ASGIApp, url: httpx.URL | None) -> None:
        self._app = app
        self._host = url and url.raw_host.decode()
        self._origin = url and f"{url.scheme}://{url.netloc.decode()}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refused = self._refusal(scope) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send_confined)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        name = re.sub(r":\d+$", "", host).strip("[]")
        if not is_loopback(name) and name != self._host:
            return refusal(421, "wrong_host", "the inbox does not answer under this name; start it with --url")
        own = (None, self._origin, f"{scope['scheme']}://{host}")
        foreign = headers.get("origin") not in own or headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and scope["method"] not in ("GET", "HEAD"):
            return refusal(403, "cross_site", "the inbox takes no changes from other sites")
        return None
