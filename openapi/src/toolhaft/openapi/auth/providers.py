"""Providers of fixed credentials and headers, and of each user's own."""

from __future__ import annotations

import base64
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from inspect import isawaitable
from typing import Any, Protocol, TypeAlias

import httpx

from toolhaft.errors import ConfigError
from toolhaft.execution import TokenSource
from toolhaft.openapi.errors import AuthenticationError
from toolhaft.openapi.http.exchange import EXTENSION, exchange_of, with_query_value
from toolhaft.tools import ToolContext

Applied: TypeAlias = httpx.Request | Awaitable[httpx.Request]
Secret: TypeAlias = str | Callable[[ToolContext], str | Awaitable[str | None] | None]
"""A value, or a function of the call's context, sync or async, that gives each user's own, such as a `TokenSource`."""


class RequestProvider(Protocol):
    """Changes a request just before it is sent. `exchange_of(request)` has the context and the operation.

    An optional `supplies` attribute lists the (location, name) of parameters that it sets, to hide them from the model.
    """

    def apply(self, request: httpx.Request) -> Applied: ...


def supplied_by(*sources: object) -> set[tuple[str, str]]:
    return {pair for source in sources for pair in getattr(source, "supplies", ())}


def then(value: Any, step: Callable[[Any], Applied]) -> Applied:
    """`step(value)`, at once unless `value` must be awaited: a sync provider then needs no event loop."""
    if not isawaitable(value):
        return step(value)

    async def later() -> httpx.Request:
        result = step(await value)
        return await result if isawaitable(result) else result

    return later()


def keep_secret(request: httpx.Request, *secrets: str) -> None:
    if exchange := request.extensions.get(EXTENSION):
        exchange.secrets.update(secrets)


class _SecretProvider:
    supplies: Iterable[tuple[str, str]] = ()

    def __init__(self, secret: Secret) -> None:
        if not callable(secret) and (problem := self._problem(secret)):
            raise ConfigError(f"{type(self).__name__}: the credential {problem}")
        self._secret = secret

    def _problem(self, secret: object) -> str | None:
        if not isinstance(secret, str) or not secret.strip():
            return "is missing or empty"
        return None if secret.strip().isprintable() else "holds a line break or a control character"

    def apply(self, request: httpx.Request) -> Applied:
        def finish(secret: Any) -> httpx.Request:
            if problem := self._problem(secret):
                raise AuthenticationError(f"The request was not sent: this user's credential {problem}.")
            keep_secret(request, secret.strip())  # one read from a file ends in a line break
            self._put(request, secret.strip())
            if isinstance(self._secret, TokenSource):
                exchange = exchange_of(request)
                exchange.on_unauthorized.append(partial(self._secret.replacement, exchange.ctx, secret))
            return request

        return then(self._secret(exchange_of(request).ctx) if callable(self._secret) else self._secret, finish)

    def _put(self, request: httpx.Request, secret: str) -> None:
        raise NotImplementedError


class BearerAuthProvider(_SecretProvider):
    """`Authorization: Bearer <token>`."""

    def __init__(self, token: Secret, scheme: str = "Bearer") -> None:
        super().__init__(token)
        self._scheme = scheme

    def _put(self, request: httpx.Request, secret: str) -> None:
        _set_header(request, "Authorization", f"{self._scheme} {secret}")


class BasicAuthProvider:
    """HTTP Basic. For each user's own, return one from a `ContextProvider`."""

    def __init__(self, username: str, password: str = "") -> None:
        if not (isinstance(username, str) and isinstance(password, str)) or ":" in username:
            raise ConfigError("BasicAuthProvider takes a user name without a colon, and a password, as text")
        self._secrets = base64.b64encode(f"{username}:{password}".encode()).decode(), password or username

    def apply(self, request: httpx.Request) -> httpx.Request:
        keep_secret(request, *self._secrets)
        request.headers["Authorization"] = f"Basic {self._secrets[0]}"
        return request


class APIKeyHeaderProvider(_SecretProvider):
    """Sends an API key in a header."""

    def __init__(self, key: Secret, header: str = "X-API-Key") -> None:
        super().__init__(key)
        self._name = header
        self.supplies = [("header", header)]

    def _put(self, request: httpx.Request, secret: str) -> None:
        _set_header(request, self._name, secret)


class APIKeyQueryProvider(_SecretProvider):
    """Sends an API key in the query string."""

    def __init__(self, key: Secret, parameter: str = "api_key") -> None:
        super().__init__(key)
        self._name = parameter
        self.supplies = [("query", parameter)]

    def _put(self, request: httpx.Request, secret: str) -> None:
        request.url = with_query_value(request.url, self._name, secret)


class APIKeyCookieProvider(_SecretProvider):
    """Sends an API key as a cookie."""

    def __init__(self, key: Secret, cookie: str = "api_key") -> None:
        super().__init__(key)
        self._name = cookie
        self.supplies = [("cookie", cookie)]

    def _problem(self, secret: object) -> str | None:
        return super()._problem(secret) or ("holds a semicolon" if ";" in str(secret) else None)

    def _put(self, request: httpx.Request, secret: str) -> None:
        others = request.headers.get("cookie", "").split("; ")
        kept = [each for each in others if each and each.partition("=")[0] != self._name]
        _set_header(request, "Cookie", "; ".join([*kept, f"{self._name}={secret}"]))


class StaticHeadersProvider:
    """The same headers on every request."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = {name: str(value).strip() for name, value in headers.items()}
        self.supplies = [("header", name) for name in headers]

    def apply(self, request: httpx.Request) -> httpx.Request:
        for name, value in self._headers.items():
            _set_header(request, name, value)
        return request


class CompositeProvider:
    """Several providers, in order."""

    def __init__(self, providers: Sequence[RequestProvider]) -> None:
        self._providers = list(providers)
        self.supplies = supplied_by(*self._providers)

    def apply(self, request: httpx.Request) -> Applied:
        applied: Applied = request
        for provider in self._providers:
            applied = then(applied, provider.apply)
        return applied


class ContextProvider:
    """Asks `choose(ctx)`, sync or async, for this user's headers or provider. If it gives None, nothing is sent.

    `headers` names those that it sets which the document lists as parameters, to hide them from the model.
    """

    def __init__(self, choose: Callable[[ToolContext], Any], headers: Iterable[str] = ()) -> None:
        self._choose = choose
        self.supplies = [("header", name) for name in headers]

    def apply(self, request: httpx.Request) -> Applied:
        def finish(chosen: Any) -> Applied:
            if chosen is None:
                raise AuthenticationError("The request was not sent: there are no credentials for this user.")
            provider: RequestProvider = StaticHeadersProvider(chosen) if isinstance(chosen, Mapping) else chosen
            return provider.apply(request)

        return then(self._choose(exchange_of(request).ctx), finish)


def _set_header(request: httpx.Request, name: str, value: str) -> None:
    request.headers.update([(name.encode(), value.encode())])
