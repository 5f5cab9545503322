"""`toolhaft mcp login` and `toolhaft mcp logout`"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import click

from toolhaft.cli import echo

_SECRET = "TOOLHAFT_MCP_CLIENT_SECRET"


def _web_address(ctx: click.Context, parameter: click.Parameter, given: str) -> str:
    url = given.strip().removeprefix("mcp+")
    try:
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname:
            return url
    except ValueError:
        pass
    raise click.BadParameter("it must be the server's whole URL, as in https://tools.example/mcp")


def _whose(command: Callable[..., Any]) -> Callable[..., Any]:
    user = click.option(
        "--user", metavar="NAME", help="The user whose login it is. Without it, calls that have no user."
    )
    tenant = click.option("--tenant", metavar="NAME", help="That user's tenant.")
    return click.argument("url", callback=_web_address)(user(tenant(command)))


@click.command()
@_whose
@click.option("--client-id", metavar="ID", help=f"A client that you registered. Any secret is in {_SECRET}.")
@click.option("--issuer", metavar="URL", help="The identity provider that the client is registered with.")
@click.option("--redirect-uri", metavar="URL", help="The client's redirect URI: on loopback, with a port.")
def login(url: str, user: str | None, tenant: str | None, **client: str | None) -> None:
    """Log in to the remote MCP server at URL, in a browser, and keep the tokens."""
    from toolhaft.integrations.mcp.login import register_client

    if any(client.values()):
        if not all(client.values()):
            raise click.UsageError("--client-id, --issuer and --redirect-uri go together")
        register_client(url, **client, client_secret=os.environ.pop(_SECRET, "").strip() or None)
    _run(url, tenant, user, lambda auth: auth.authorize())
    echo(f"Logged in to {urlsplit(url).hostname}.")


@click.command()
@_whose
def logout(url: str, user: str | None, tenant: str | None) -> None:
    """Delete the tokens for the MCP server at URL, and ask its identity provider to revoke them."""
    revoked = _run(url, tenant, user, lambda auth: auth.delete_tokens())
    echo("The tokens are deleted and revoked." if revoked else "No tokens are kept now. None were revoked.")


def _run(url: str, tenant: str | None, user: str | None, step: Callable[[Any], Any]) -> Any:
    import asyncio

    from toolhaft import ToolContext
    from toolhaft.integrations.mcp.login import explained, user_auth

    with explained(urlsplit(url).hostname or ""):
        return asyncio.run(
            step(user_auth(url, ToolContext(tenant=tenant or None, user=user or None), interactive=True))
        )
