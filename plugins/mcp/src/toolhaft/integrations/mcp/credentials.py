"""Each user's own token for a server: where it comes from, and where it goes."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from toolhaft import ConfigError, NotStarted, TokenSource, ToolContext
from toolhaft.integrations.mcp.connection import Unauthorized
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.login import stored_login

T = TypeVar("T")


@dataclass(frozen=True)
class Credential:
    source: TokenSource
    place: str = "bearer"
    """Or `header:NAME`, or `env:NAME`."""
    is_required: bool = True
    """If not, the server is left to judge a user who has no token."""

    def put_into(self, endpoint: Endpoint, token: str) -> Endpoint:
        if not re.fullmatch(r"[ -~]+", token):  # the HTTP client's own error would quote it
            raise NotStarted("The call was not made: this user's token is not printable ASCII.")
        endpoint = replace(endpoint, secrets=(*endpoint.secrets, token))
        kind, _, name = self.place.partition(":")
        if kind == "env":
            return replace(endpoint, env={**endpoint.env, name: token})
        name, value = ("Authorization", f"Bearer {token}") if kind == "bearer" else (name, token)
        others = {other: each for other, each in endpoint.headers.items() if other.lower() != name.lower()}
        return replace(endpoint, headers={**others, name: value})

    async def attempt(self, request: Callable[[str], Awaitable[T]], token: str, ctx: ToolContext) -> T:
        """A 401 means that the server did nothing, so the request may go once more with another token."""
        try:
            return await request(token)
        except Unauthorized:
            if not (fresh := await self.source.replacement(ctx, token)):
                raise
        return await request(fresh)


def credentials_by_server(given: Any, endpoints: Sequence[Endpoint]) -> Mapping[str, Any]:
    """The `credentials` option. Among several servers, none gets a token that was not given under its name."""
    names = [endpoint.name for endpoint in endpoints]
    if given is None or (isinstance(given, Mapping) and given.keys() <= set(names)):
        return given or {}
    if len(names) > 1:
        raise ConfigError(f"give credentials under the name of each server that is to get them: {', '.join(names)}")
    return {names[0]: given}


def credential_of(endpoint: Endpoint, given: Any) -> Credential | None:
    """What the host gave, or else the users' stored logins."""
    if given is None:
        return Credential(login, is_required=False) if (login := stored_login(endpoint)) else None
    [(place, source), *more] = given.items() if isinstance(given, Mapping) and given else [("bearer", given)]
    fitting = r"env:\w+" if endpoint.command else r"bearer|header:[\w-]+"
    if more or not re.fullmatch(fitting, str(place), re.ASCII):
        expected = "env:NAME" if endpoint.command else "bearer or header:NAME"
        raise ConfigError(f"MCP server {endpoint.name!r} takes one credential, under the name {expected}")
    if isinstance(source, TokenSource):
        return Credential(source, place)
    if not (callable(source) or isinstance(source, str)):
        raise ConfigError(f"MCP server {endpoint.name!r}: a credential is a TokenSource, a function or a string")
    return Credential(TokenSource(source if callable(source) else lambda ctx: source), place)
