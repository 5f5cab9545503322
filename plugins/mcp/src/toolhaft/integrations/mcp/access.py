"""Decides which HTTP requests reach a server, and for whom."""

from __future__ import annotations

import hmac
import json
import re
from typing import TYPE_CHECKING, Any

from toolhaft.errors import ConfigError
from toolhaft.integrations.mcp.issuer import IssuerUnavailable
from toolhaft.integrations.mcp.oauth import METADATA_PATH, OAuthResource, TokenRefused

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

CALLER = "toolhaft.caller"
"""The key of a verified caller's `ToolContext`, in an ASGI scope and in a context's `extras`."""
_LOOPBACK = r"(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?"
_LOOPBACK_HOST, _LOOPBACK_ORIGIN = re.compile(_LOOPBACK), re.compile(f"http://{_LOOPBACK}")


class _Answer(Exception):
    """What a request gets in place of the app's response."""

    def __init__(self, status: int, body: str | dict[str, Any], headers: dict[str, str] | None = None) -> None:
        self._status = status
        self._body = (body if isinstance(body, str) else json.dumps(body)).encode()
        kind = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
        self._headers = {"content-type": kind, "content-length": str(len(self._body)), **(headers or {})}

    async def send(self, send: Send) -> None:
        headers = [(name.encode(), value.encode()) for name, value in self._headers.items()]
        await send({"type": "http.response.start", "status": self._status, "headers": headers})
        await send({"type": "http.response.body", "body": self._body})


class Guard:
    """An ASGI app in front of another, which never sees a token. Without OAuth, only this machine gets through.

    Args:
        proof: A fixed token, an OAuth resource, or None to ask for nothing.
    """

    def __init__(self, app: ASGIApp, proof: str | OAuthResource | None) -> None:
        if isinstance(proof, str) and not re.fullmatch(r"[!-~]+", proof):
            raise ConfigError("the token must be printable ASCII, with no spaces, and not empty")
        self._app = app
        self._proof = proof

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        if scope["type"] == "http":
            try:
                scope = await self._admitted(scope)
            except _Answer as answer:
                await answer.send(send)
                return
        await self._app(scope, receive, send)

    async def _admitted(self, scope: Scope) -> Scope:
        admitted = {**scope, "headers": [pair for pair in scope["headers"] if pair[0] != b"authorization"]}
        scheme, _, token = _header(scope, b"authorization").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        origin = _header(scope, b"origin").lower()
        is_local_page = not origin or _LOOPBACK_ORIGIN.fullmatch(origin)
        if isinstance(resource := self._proof, OAuthResource):
            if scope["method"] == "GET" and f"{scope['path']}/".startswith(f"{METADATA_PATH}/"):
                raise _Answer(200, resource.metadata, {"access-control-allow-origin": "*"})
            if not (is_local_page or origin == resource.origin):
                raise _Answer(403, "Invalid Origin header")
            return admitted | {CALLER: await _caller(resource, token)}
        if self._proof and not hmac.compare_digest(token.encode(), str(self._proof).encode()):
            raise _Answer(401, "Send the server's token as Authorization: Bearer.", {"www-authenticate": "Bearer"})
        # A web page can reach loopback under its own site's name, or from its own origin.
        if not _LOOPBACK_HOST.fullmatch(_header(scope, b"host").lower()):
            raise _Answer(421, "Invalid Host header")
        if not is_local_page:
            raise _Answer(403, "Invalid Origin header")
        return admitted


def _header(scope: Scope, wanted: bytes) -> str:
    """Joined if it is repeated, so that it then passes no check."""
    return b", ".join([value for name, value in scope["headers"] if name == wanted]).decode("latin-1")


async def _caller(resource: OAuthResource, token: str) -> Any:
    if not token:
        raise _Answer(401, "Log in, and send the access token as Authorization: Bearer.", _challenge(resource))
    try:
        return await resource.caller(token)
    except TokenRefused as refusal:
        about = {"error": refusal.code, "error_description": str(refusal)}
        status = 403 if refusal.code == "insufficient_scope" else 401
        raise _Answer(status, about, _challenge(resource, **about)) from None
    except IssuerUnavailable:
        raise _Answer(503, "The identity provider cannot be reached.", {"retry-after": "5"}) from None


def _challenge(resource: OAuthResource, **about: str) -> dict[str, str]:
    fields = {**about, "resource_metadata": resource.metadata_url, "scope": " ".join(resource.scopes)}
    return {"www-authenticate": "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)}
