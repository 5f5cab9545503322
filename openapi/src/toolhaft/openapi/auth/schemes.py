"""Credentials given by the name of a document's security scheme."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from itertools import starmap
from typing import Any
from urllib.parse import urljoin

import httpx

from toolhaft.errors import ConfigError
from toolhaft.openapi.auth.oauth import OAuth2ClientCredentialsProvider
from toolhaft.openapi.auth.providers import (
    APIKeyCookieProvider,
    APIKeyHeaderProvider,
    APIKeyQueryProvider,
    Applied,
    BasicAuthProvider,
    BearerAuthProvider,
    CompositeProvider,
    ContextProvider,
    RequestProvider,
    supplied_by,
    then,
)
from toolhaft.openapi.document.loader import OpenAPISpec
from toolhaft.openapi.document.models import parameter_key
from toolhaft.openapi.errors import AuthenticationError
from toolhaft.openapi.http.exchange import exchange_of
from toolhaft.openapi.urls import first_server, origin, without_secrets

_KEYS = {"header": APIKeyHeaderProvider, "query": APIKeyQueryProvider, "cookie": APIKeyCookieProvider}
_UNDECLARED = "bearer, basic, header:NAME, query:NAME or cookie:NAME"


class SchemeProvider:
    """Sends, with each operation, the first set of credentials that its `security` accepts."""

    def __init__(
        self,
        spec: OpenAPISpec,
        credentials: Mapping[str, Any],
        base_url: str | None = None,
        server_variables: Mapping[str, object] | None = None,
    ) -> None:
        self._base_url = base_url
        self._server = (
            base_url or first_server(spec.server_urls(spec.outline.get("servers"), server_variables or {})) or ""
        )
        self._declared = spec.security_schemes
        self._providers = {name: self._provider(name, value) for name, value in credentials.items()}
        self.supplies = supplied_by(*self._providers.values())
        self._fills = {name: set(starmap(parameter_key, supplied_by(each))) for name, each in self._providers.items()}

    def apply(self, request: httpx.Request) -> Applied:
        operation = exchange_of(request).operation
        names: Iterable[str] = self._providers
        if operation and operation.security is not None:
            # Where no set is complete, part of one is sent: another provider may hold the rest.
            known = [[name for name in each if name in self._providers] for each in operation.security]
            complete = [have for have, each in zip(known, operation.security, strict=True) if len(have) == len(each)]
            chosen = next(filter(None, complete + known), [])
            # A key that the operation only lists as a parameter comes first, so that it replaces no other.
            listed = {each.key for each in operation.withheld if each.required}
            keys = [name for name, filled in self._fills.items() if filled & listed and name not in chosen]
            names = [*keys, *chosen, *(name for name in self._providers if name not in self._declared)]
        return CompositeProvider([self._providers[name] for name in names]).apply(request)

    def _provider(self, name: str, value: Any) -> RequestProvider:
        scheme = self._declared.get(name) or self._undeclared(name)
        if hasattr(value, "apply"):
            provider: RequestProvider = value
            return provider
        kind, http_scheme = scheme.get("type"), str(scheme.get("scheme", "bearer"))
        if kind == "apiKey" and scheme.get("in") in _KEYS and scheme.get("name"):
            return _KEYS[scheme["in"]](value, str(scheme["name"]))
        if kind == "http" and http_scheme.lower() == "basic":
            return ContextProvider(lambda ctx: _later_basic(value(ctx))) if callable(value) else _basic(value)
        if kind == "oauth2" and isinstance(value, Mapping):
            return self._client_credentials(name, scheme, dict(value))
        if kind in ("oauth2", "openIdConnect") or (kind == "http" and http_scheme.lower() != "digest"):
            return BearerAuthProvider(value, "Bearer" if http_scheme.lower() == "bearer" else http_scheme)
        raise ConfigError(f"security scheme {name!r} needs a provider or an httpx client of your own")

    def _undeclared(self, name: str) -> dict[str, Any]:
        location, _, key = name.partition(":")
        if name in ("bearer", "basic"):
            return {"type": "http", "scheme": name}
        if location in _KEYS and key:
            return {"type": "apiKey", "in": location, "name": key}
        declared = ", ".join(self._declared) or "none"
        raise ConfigError(f"there is no security scheme {name!r}; the document has {declared}. Or use {_UNDECLARED}")

    def _client_credentials(self, name: str, scheme: dict[str, Any], given: dict[str, Any]) -> RequestProvider:
        if "token_url" not in given:
            flow = (scheme.get("flows") or {}).get("clientCredentials") or {}
            if not flow.get("tokenUrl"):
                raise ConfigError(f"security scheme {name!r} has no client credentials flow; give token_url")
            url = given["token_url"] = urljoin(self._server + "/", str(flow["tokenUrl"]))
            if self._base_url and origin(url) != origin(self._base_url):
                raise ConfigError(
                    f"security scheme {name!r}: with base_url, credentials go only there; "
                    f"to get tokens from {without_secrets(url)}, give it as token_url"
                )
        try:
            return OAuth2ClientCredentialsProvider(**given)
        except TypeError:
            raise ConfigError(f"security scheme {name!r} takes a token, or client_id and client_secret") from None


def _basic(value: Any) -> BasicAuthProvider:
    if isinstance(value, Mapping):  # the second form is what two environment variables give
        forms = (("username", "password"), ("client_id", "client_secret"))
        value = next(([value[key] for key in form] for form in forms if value.keys() == set(form)), None)
    parts = value.strip().split(":", 1) if value and isinstance(value, str) else value
    if not (isinstance(parts, list | tuple) and 0 < len(parts) <= 2):
        raise ConfigError("HTTP Basic takes 'user:password', a pair, or a dict of username and password")
    return BasicAuthProvider(*parts)


def _later_basic(value: Any) -> Any:
    def provider(settled: Any) -> Any:
        if not settled:
            raise AuthenticationError("The request was not sent: there are no credentials for this user.")
        return _basic(settled)

    return then(value, provider)


def credentials_from_env(pairs: Iterable[str]) -> dict[str, Any]:
    """Read `SCHEME=VARIABLE`, or `SCHEME=ID_VARIABLE,SECRET_VARIABLE[,URL_VARIABLE]` for OAuth2 client credentials."""
    credentials: dict[str, Any] = {}
    for pair in pairs:
        scheme, _, variables = pair.partition("=")
        names = variables.split(",")
        # What follows "=" is never repeated: it may be the secret itself, typed there by mistake.
        if not (scheme and len(names) <= 3 and all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in names)):
            raise ConfigError("--api-auth takes SCHEME=VARIABLE: the name of an environment variable, not its value")
        values = [os.environ.get(name, "").strip() for name in names]
        if not all(values):
            raise ConfigError(f"the environment variable named for {scheme!r} is not set; give its name, without a $")
        fields = ("client_id", "client_secret", "token_url")
        credentials[scheme] = values[0] if len(values) == 1 else dict(zip(fields, values, strict=False))
    return credentials
