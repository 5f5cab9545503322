"""OAuth2 client credentials."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Literal
from urllib.parse import quote_plus

import httpx

from toolhaft.errors import ConfigError
from toolhaft.execution import in_thread
from toolhaft.openapi.auth.providers import Applied, keep_secret
from toolhaft.openapi.errors import AuthenticationError
from toolhaft.openapi.http.clients import ClientPool
from toolhaft.openapi.http.exchange import exchange_of
from toolhaft.openapi.http.redaction import masked_in_logs, redact
from toolhaft.openapi.urls import is_web

_EARLY = 30.0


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
        # A thread's lock, so that one request for a token serves every loop and thread.
        self._lock = threading.Lock()
        self._held = "", -math.inf

    def apply(self, request: httpx.Request) -> Applied:
        token, good_until = self._held
        return self._signed(request, token) if time.monotonic() < good_until else self._signed_later(request)

    async def _signed_later(self, request: httpx.Request) -> httpx.Request:
        return self._signed(request, await in_thread(self._token))

    def _signed(self, request: httpx.Request, token: str) -> httpx.Request:
        def forget() -> bool:
            if self._held[0] == token:
                self._held = "", -math.inf
            return True

        exchange_of(request).on_unauthorized.append(forget)
        keep_secret(request, token, self._secret)
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    def _token(self) -> str:
        with self._lock:
            held = self._held
            if time.monotonic() >= held[1]:
                held = self._held = self._fetch()
            return held[0]

    def _fetch(self) -> tuple[str, float]:
        started = time.monotonic()
        try:
            with masked_in_logs():
                reply = self._pool.blocking.post(
                    self._url,
                    data=self._form,
                    headers={"Accept": "application/json"},
                    auth=self._basic or httpx.USE_CLIENT_DEFAULT,
                    timeout=self._timeout,
                    follow_redirects=False,
                )
            granted = reply.json()
            if reply.is_success and isinstance(token := granted.get("access_token"), str):
                life = float(granted.get("expires_in") or 3600)
                return token, started + life - min(_EARLY, life / 2)
            code = redact(str(granted.get("error", "")).encode(), [self._secret], is_error=True).decode()
            cause = f"HTTP {reply.status_code} {code[:60]}".strip()
        except httpx.HTTPError as error:
            cause = type(error).__name__
        except (ValueError, AttributeError, TypeError):
            cause = f"HTTP {reply.status_code}, without a JSON token"
        raise AuthenticationError(f"The request was not sent: the token server gave no token ({cause}).")
