"""Logins to remote servers, through the SDK's OAuth client. Each belongs to one server's URL, tenant and user."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextlib import aclosing, contextmanager
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any

from toolhaft import ConfigError, NotStarted, TokenSource, ToolContext
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.store import state_folder

_CLIENT_FILE = "client.json"


def _oauth() -> Any:
    """Imported late, since the SDK takes most of a second."""
    try:
        return import_module("mcp.client.oauth")
    except ImportError:
        raise ConfigError("a login to an MCP server needs a newer SDK: pip install 'mcp>=2.4'") from None


def _folder(url: str) -> Path:
    return state_folder() / "mcp-logins" / sha256(url.encode()).hexdigest()[:32]


def user_auth(url: str, owner: ToolContext, *, interactive: bool = False) -> Any:
    """The SDK's `UserAuth`. If it is interactive, it opens this machine's browser when a login is needed."""
    oauth = _oauth()
    app = oauth.OAuthApp(
        "Toolhaft",
        store=oauth.FileOAuthStore(_folder(url), encryption_key=None),  # a file that only this account can read
        authorization_handler=oauth.authorize_in_browser if interactive else None,
        server_settings={url: _settings(url)},
    )
    names = [None if name is None else str(name) for name in (owner.tenant, owner.user)]
    return app.auth(url, user_id=json.dumps(names))


def register_client(url: str, **client: str | None) -> None:
    """Keep the `issuer`, `client_id`, `client_secret` and `redirect_uri` for a server that registers no clients."""
    _settings_of(client)
    _folder(url).mkdir(mode=0o700, parents=True, exist_ok=True)
    (path := _folder(url) / _CLIENT_FILE).touch(mode=0o600)
    path.write_text(json.dumps({"version": 1, "client": client}))


def _settings(url: str) -> Any:
    path = _folder(url) / _CLIENT_FILE
    return _settings_of(json.loads(path.read_text())["client"]) if path.exists() else _oauth().ServerSettings()


def _settings_of(client: dict[str, str | None]) -> Any:
    oauth = _oauth()
    try:
        registered = oauth.RegisteredClient(**{name: client[name] for name in ("issuer", "client_id", "client_secret")})
        return oauth.ServerSettings(
            client=registered, redirect_uri=client["redirect_uri"], allow_fixed_redirect_uri=True
        )
    except ValueError as error:
        raise ConfigError(f"the client cannot be used: {error}") from None


@contextmanager
def explained(server: str) -> Iterator[None]:
    """Turns the SDK's errors into ones that say what to do."""
    oauth = _oauth()
    try:
        yield
    except oauth.AuthorizationRequiredError:
        raise NotStarted(
            f"The MCP server {server!r} needs this user's login. Run `toolhaft mcp login` with its URL."
        ) from None
    except oauth.PreRegistrationRequiredError as error:
        raise NotStarted(
            f"The MCP server {server!r} needs a client that is registered with {error.issuer}. "
            "Give it to `toolhaft mcp login`, with --issuer, --client-id and --redirect-uri."
        ) from None
    except oauth.OAuthError as error:
        raise NotStarted(f"The login to the MCP server {server!r} failed: {error}") from None


def _may_need_login(endpoint: Endpoint) -> bool:
    return bool(endpoint.url) and "authorization" not in map(str.lower, endpoint.headers)


def stored_login(endpoint: Endpoint) -> TokenSource | None:
    """Each user's token, if anyone has logged in to this server."""
    if not (_may_need_login(endpoint) and _folder(endpoint.url).exists()):
        return None
    _oauth()
    from toolhaft.integrations.mcp.session import submit

    async def on_one_loop(work: Coroutine[Any, Any, Any]) -> Any:
        with explained(endpoint.name):
            return await asyncio.wrap_future(submit(work))

    async def get(ctx: ToolContext) -> Any:
        auth = user_auth(endpoint.url, ctx)
        return await on_one_loop(auth.get_tokens()) and await on_one_loop(auth.get_access_token())

    async def refresh(ctx: ToolContext) -> None:
        await on_one_loop(user_auth(endpoint.url, ctx).refresh())

    return TokenSource(get, refresh)


def upstream_auth(endpoint: Endpoint, *, interactive: bool) -> Callable[[ToolContext], Any]:
    """Gives the `httpx2.Auth` with which a gateway reaches `endpoint` for one caller, or None if it needs none."""
    if not _may_need_login(endpoint):
        return lambda caller: None
    import httpx2

    class Login(httpx2.Auth):
        """Leaves the SDK unloaded for a server that has never asked for a login."""

        def __init__(self, caller: ToolContext) -> None:
            self._caller = caller
            self._auth: Any = None

        async def async_auth_flow(self, request: Any) -> AsyncGenerator[Any, Any]:
            if not (self._auth or _folder(endpoint.url).exists()):
                await request.aread()
                if (yield request).status_code != 401:
                    return
            self._auth = self._auth or user_auth(endpoint.url, self._caller, interactive=interactive)
            with explained(endpoint.name):
                async with aclosing(self._auth.async_auth_flow(request)) as flow:
                    response = None
                    while True:
                        try:
                            request = await flow.asend(response)
                        except StopAsyncIteration:
                            return
                        response = yield request

    return Login
