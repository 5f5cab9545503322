"""Serves a server of the SDK's as streamable HTTP."""

from __future__ import annotations

import json
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from mcp.server import Server
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecuritySettings
from toolhaft.errors import ConfigError
from toolhaft.integrations.mcp.access import CALLER, Guard
from toolhaft.integrations.mcp.oauth import OAuthResource

_MAX_BODY_BYTES = 16 * 1024 * 1024


def http_app(server: Server[Any], token: str | None = None, *, oauth: OAuthResource | None = None) -> ASGIApp:
    """An ASGI app at `/mcp`, for programs on this machine that hold `token`, or for the users that `oauth` admits."""
    if (token is None) == (oauth is None):
        raise ConfigError("http_app takes either a token or oauth=")
    return Guard(unguarded_app(server), oauth or token)


def unguarded_app(server: Server[Any]) -> ASGIApp:
    """For behind a `Guard`, which checks the token, the Host and the Origin."""
    security = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    inner = server.streamable_http_app(transport_security=security, max_request_body_size=_MAX_BODY_BYTES)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if caller := scope.get(CALLER):
            # The SDK lets only the client that opened a session use it.
            owner = json.dumps([caller.tenant, caller.user])
            scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=owner, scopes=[]))
        await inner(scope, receive, send)

    return app
