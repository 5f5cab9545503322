"""OAuth2 client credentials."""

from __future__ import annotations

import asyncio
import math
import re
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Literal
from urllib.parse import quote_plus

import httpx

from toolhaft.errors import ConfigError
from toolhaft.execution import PerProcess
from toolhaft.openapi.auth.providers import Applied, keep_secret
from toolhaft.openapi.errors import AuthenticationError
from toolhaft.openapi.http.clients import ClientPool
from toolhaft.openapi.http.decoding import ACCEPT_ENCODING
from toolhaft.openapi.http.exchange import exchange_of
from toolhaft.openapi.http.redaction import redact
from toolhaft.openapi.urls import is_web

_EARLY = 30.0
_MAX_REPLY_BYTES = 1_000_000
# These need a proof or a signature beside the token, or say that it gives no access.
_UNUSABLE_TYPES = ("dpop", "mac", "pop", "n_a")
_BEARER_LABELS = ("access", "access_token", "app", "bot", "user")


class OAuth2ClientCredentialsProvider:
    """Gets a token on first use, and a new one shortly before it expires or when the API answers 401.

    Args:
        send_secret_in: `header` for HTTP Basic, or `body` for servers that want form fields.
        extra: More form fields, such as `audience`.
        client: Your own httpx client for the token server, for a proxy or a certificate.
    """

    def __init__(
        self,
        token_url: str,
        client_id: str,
        client_secret: str,
        scopes: Sequence[str] | str = (),
        *,
        send_secret_in: Literal["header", "body"] = "header",
        extra: Mapping[str, str] | None = None,
        timeout: float = 30.0,
        client: httpx.Client | None = None,
    ) -> None:
        client_id, client_secret = str(client_id or "").strip(), str(client_secret or "").strip()
        if not (is_web(token_url) and client_id and client_secret):
            raise ConfigError("OAuth2 needs a whole token URL, a client id and a client secret")
        self._url = token_url
        self._secret = client_secret
        self._form = {"grant_type": "client_credentials", **(extra or {})}
        if scopes:
            self._form["scope"] = scopes if isinstance(scopes, str) else " ".join(scopes)
        self._basic = None
        if send_secret_in == "body":
            self._form |= {"client_id": client_id, "client_secret": client_secret}
        else:
            self._basic = httpx.BasicAuth(quote_plus(client_id), quote_plus(client_secret))
        self._timeout = timeout
        self._pool = ClientPool(client)
        self._client = client
        self._fetching: PerProcess[Future[str]] = PerProcess(Future)
        self._lock = PerProcess(threading.Lock)
        self._held = "", -math.inf
        """The value of the Authorization header, and when to stop using it."""

    def apply(self, request: httpx.Request) -> Applied:
        token, good_until = self._held
        return self._signed(request, token) if time.monotonic() < good_until else self._signed_later(request)

    async def _signed_later(self, request: httpx.Request) -> httpx.Request:
        return self._signed(request, await asyncio.wrap_future(self._renewal()))

    def _signed(self, request: httpx.Request, token: str) -> httpx.Request:
        def forget() -> bool:
            if self._held[0] == token:
                self._held = "", -math.inf
            return True

        exchange_of(request).on_unauthorized.append(forget)
        keep_secret(request, token.partition(" ")[2], self._secret)
        request.headers["Authorization"] = token
        return request

    def _renewal(self) -> Future[str]:
        """One request for a token serves every loop and thread that waits, and so does its failure."""

        def renew() -> None:
            try:
                held = self._held
                if time.monotonic() >= held[1]:
                    held = self._held = self._fetch()
            except Exception as error:
                self._fetching.take()
                renewal.set_exception(error)
            else:
                self._fetching.take()
                renewal.set_result(held[0])

        with self._lock.get():
            if not ((renewal := self._fetching.get()).running() or renewal.done()):
                renewal.set_running_or_notify_cancel()  # so that a waiter who gives up does not cancel it
                threading.Thread(target=renew, name="toolhaft-oauth", daemon=True).start()
        return renewal

    def _request(self) -> httpx.Request:
        build = self._client.build_request if self._client else httpx.Request
        headers = {"Accept": "application/json", "Accept-Encoding": ACCEPT_ENCODING}
        if not self._client:
            headers["User-Agent"] = "toolhaft-openapi"
        request = build("POST", self._url, data=self._form, headers=headers)
        return next(self._basic.auth_flow(request)) if self._basic else request

    def _fetch(self) -> tuple[str, float]:
        started = time.monotonic()
        try:
            reply = self._pool.fetch(self._request(), started + self._timeout, _MAX_REPLY_BYTES)
            granted = reply.json()
            if reply.is_success and isinstance(token := granted.get("access_token"), str):
                life = float(granted.get("expires_in") or 3600)
                return f"{_scheme(granted.get('token_type'))} {token}", started + life - min(_EARLY, life / 2)
            code = redact(str(granted.get("error", "")).encode(), [self._secret], is_error=True).decode()
            cause = f"HTTP {reply.status_code} {code[:60]}".strip()
        except httpx.HTTPError as error:
            cause = type(error).__name__
        except (ValueError, AttributeError, TypeError):
            cause = f"HTTP {reply.status_code}, without a JSON token"
        raise AuthenticationError(f"The request was not sent: the token server gave no token ({cause}).")


def _scheme(token_type: object) -> str:
    """The word before the token. Servers also give labels such as "BearerToken" or "app", and mean Bearer."""
    name = str(token_type or "").strip()
    if name.lower() in _UNUSABLE_TYPES:
        raise AuthenticationError(f"The request was not sent: a token of the type {name} needs a provider of your own.")
    is_label = "bearer" in name.lower() or name.lower() in _BEARER_LABELS
    return name if re.fullmatch(r"[A-Za-z][\w.-]*", name, re.ASCII) and not is_label else "Bearer"
