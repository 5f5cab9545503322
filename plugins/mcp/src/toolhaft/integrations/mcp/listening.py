"""The options with which `serve` and `wrap` listen on HTTP, and the server that does so."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal

import click

from toolhaft.cli import command_executor, note
from toolhaft.errors import ConfigError
from toolhaft.integrations.mcp.nesting import TOKEN_VARIABLE

if TYPE_CHECKING:
    import socket

    from starlette.types import ASGIApp

_OAUTH = ("issuer", "url", "audience", "scopes", "user_claim", "tenant_claim", "roles_claim")
_OPTIONS = (
    click.option("--http", is_flag=True, help=f"Serve streamable HTTP, not stdio. The token is in {TOKEN_VARIABLE}."),
    click.option("--port", metavar="N", type=click.IntRange(0, 65535), help="For --http: 8000, or 0 for any free one."),
    click.option("--host", metavar="ADDRESS", help="For --http: 127.0.0.1. Any other needs --issuer and --public-url."),
    click.option("--no-token", is_flag=True, help="For --http on loopback: let every program on this machine in."),
    click.option("--issuer", metavar="URL", help="Admit the users of this identity provider, by their access tokens."),
    click.option("--public-url", "url", metavar="URL", help="For --issuer: where clients reach this server."),
    click.option("--audience", metavar="NAME", help="For --issuer: what a token's aud holds, if not the public URL."),
    click.option("--scope", "scopes", metavar="NAME", multiple=True, help="For --issuer: a scope that tokens need."),
    click.option("--user-claim", metavar="CLAIM", help="For --issuer: the claim that names the user: sub."),
    click.option("--tenant-claim", metavar="CLAIM", help="For --issuer: the claim that names the tenant: tenant."),
    click.option("--roles-claim", metavar="CLAIM", help="For --issuer: the claim that lists the roles: roles."),
)


@dataclass(frozen=True)
class Listening:
    host: str
    port: int
    no_token: bool
    token: str = field(repr=False)
    """Empty if none was given."""
    oauth: dict[str, Any]
    """The arguments of `OAuthResource` that were given."""


def http_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, which the command gets as one `http`: a `Listening`, or None for stdio."""

    @wraps(command)
    def collecting(http: bool, host: str | None, port: int | None, no_token: bool, **options: Any) -> Any:
        oauth = {name: value for name in _OAUTH if (value := options.pop(name)) not in (None, ())}
        if not (http or oauth or no_token or host is not None or port is not None):
            return command(http=None, **options)
        # Taken out of the environment, so that no tool's child process inherits it.
        token = os.environ.pop(TOKEN_VARIABLE, "").strip()
        host = "127.0.0.1" if host is None else host.strip("[]")
        listening = Listening(host, 8000 if port is None else port, no_token, token, oauth)
        _check(listening)
        return command(http=listening, **options)

    for option in reversed(_OPTIONS):
        collecting = option(collecting)
    return collecting


def _check(http: Listening) -> None:
    from toolhaft.integrations.mcp.issuer import is_loopback

    if http.oauth and "issuer" not in http.oauth:
        raise click.UsageError("--public-url, --audience, --scope and the claim options need --issuer")
    if http.oauth and http.no_token:
        raise click.UsageError("--no-token cannot go with --issuer")
    if not (is_loopback(http.host) or {"issuer", "url"} <= http.oauth.keys()):
        raise click.UsageError("to listen beyond this machine, give --issuer and --public-url, so that callers log in")


def serve_app(app: ASGIApp, http: Listening) -> None:
    """Run `app` behind a `Guard` until the process is stopped."""
    import secrets

    import uvicorn

    from toolhaft.integrations.mcp.access import Guard

    with _listen(http.host, http.port) as listener:
        url = f"http://{f'[{http.host}]' if ':' in http.host else http.host}:{listener.getsockname()[1]}/mcp"
        token = None if http.no_token else http.token or secrets.token_urlsafe(32)
        guard = Guard(app, _resource({"url": url, **http.oauth}) if http.oauth else token)
        note(f"Serving at {url}")
        if token and not (http.token or http.oauth):
            note(f"{TOKEN_VARIABLE} is not set, so this run has its own token. Send: Authorization: Bearer {token}")
        # Where httptools is installed uvicorn prefers it, and then sets no limit to a stranger's headers.
        parser: Literal["auto", "h11"] = "h11" if http.oauth else "auto"
        config = uvicorn.Config(
            guard, log_config=None, access_log=False, http=parser, ws="none", timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])


def _resource(settings: dict[str, Any]) -> Any:
    import asyncio

    from toolhaft.integrations.mcp.oauth import OAuthResource

    fixed = command_executor(None, None).host_context()
    if fixed.user or fixed.tenant or fixed.has_roles:
        raise click.UsageError("with --issuer, each token gives the user, tenant and roles; leave out those options")
    resource = OAuthResource(**settings)
    asyncio.run(resource.keys.named(None))  # so that a wrong issuer stops the start, and not each login
    return resource


def _listen(host: str, port: int) -> socket.socket:
    import socket

    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigError(f"cannot listen on port {port}: {error.strerror}") from None
    # asyncio leaves Nagle's algorithm on for a socket that it did not make, which costs 40 ms a call.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
