"""Serves streamable HTTP to callers on this machine that hold the token."""

from __future__ import annotations

import hmac
import re
import socket
from typing import Any

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from toolhaft.errors import ConfigError

_LOOPBACK = [name + port for name in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]
_MAX_BODY_BYTES = 16 * 1024 * 1024


def http_app(server: Server[Any], token: str) -> ASGIApp:
    """An ASGI app at `/mcp`. A request needs `Authorization: Bearer TOKEN`, a loopback Host, and no foreign Origin."""
    if not re.fullmatch(r"[!-~]+", token):
        raise ConfigError("the token must be printable ASCII, with no spaces, and not empty")
    security = TransportSecuritySettings(
        allowed_hosts=_LOOPBACK, allowed_origins=[f"http://{host}" for host in _LOOPBACK]
    )
    inner = server.streamable_http_app(transport_security=security, max_request_body_size=_MAX_BODY_BYTES)
    refusal = PlainTextResponse(
        "Send the server's token as Authorization: Bearer.", 401, {"WWW-Authenticate": "Bearer"}
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (inner if scope["type"] == "lifespan" or _holds(token, scope) else refusal)(scope, receive, send)

    return app


def _holds(token: str, scope: Scope) -> bool:
    scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ConfigError(f"cannot listen on port {port}: {error.strerror}") from None
    # asyncio leaves Nagle's algorithm on for a socket that it did not make, which costs 40 ms a call.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_http(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
