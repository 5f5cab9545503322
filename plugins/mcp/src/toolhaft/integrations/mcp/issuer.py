"""An identity provider's signing keys, kept fresh as it rotates them."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import logging
import math
from contextlib import suppress
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from toolhaft.errors import ConfigError

_FRESH_SECONDS = 5 * 60
_USABLE_SECONDS = 60 * 60
_GAP_SECONDS = 1
_RETRY_SECONDS = 30
_FETCH_SECONDS = 10
_MAX_BYTES = 1_000_000


class IssuerUnavailable(ConfigError):
    """The identity provider's keys cannot be had."""


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def require_safe_url(url: str, what: str) -> None:
    """Keys and tokens must not cross a network in the clear."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and not set(url) & set(' "\\#') and parts.port != 0
        is_private = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
        if is_plain and is_private and parts.hostname and parts.username is None:
            return
    raise ConfigError(f"{what} must be a whole https URL, or an http one on loopback")


class IssuerKeys:
    """However many tokens name a key that is not known, the issuer is asked at most once a second."""

    def __init__(self, issuer: str) -> None:
        require_safe_url(issuer, "the issuer")
        self._issuer = issuer
        self._keys: list[dict[str, Any]] = []
        self._fetched_at = self._tried_at = -math.inf
        self._problem = ""
        self._lock = asyncio.Lock()

    async def named(self, key_id: str | None) -> list[dict[str, Any]]:
        """The keys that a token with this `kid` may be signed with. Old ones serve while the issuer is down."""
        asked_at = monotonic()
        is_due = asked_at - self._fetched_at > _FRESH_SECONDS
        is_unknown = not self._matching(key_id)
        if is_unknown or (is_due and asked_at - self._tried_at > _RETRY_SECONDS) or self._is_too_old():
            async with self._lock:
                if self._tried_at < asked_at:
                    await asyncio.sleep(self._tried_at + _GAP_SECONDS - monotonic())
                    await self._try_to_fetch()
            if self._problem and (is_unknown or self._is_too_old()):
                raise IssuerUnavailable(self._problem)
        return self._matching(key_id)

    def _is_too_old(self) -> bool:
        return monotonic() - self._fetched_at > _USABLE_SECONDS

    def _matching(self, key_id: str | None) -> list[dict[str, Any]]:
        return [key for key in self._keys if key_id is None or key.get("kid") == key_id]

    async def _try_to_fetch(self) -> None:
        import httpx2

        try:
            async with asyncio.timeout(_FETCH_SECONDS), httpx2.AsyncClient(timeout=None) as http:
                listed = (await _document(http, await self._keys_url(http))).get("keys")
            keys = [key for key in listed if isinstance(key, dict)] if isinstance(listed, list) else []
            if not (keys := [key for key in keys if key.get("use", "sig") == "sig" and key.get("kty") != "oct"]):
                raise ConfigError("it publishes no signing key")
            self._keys, self._fetched_at, self._problem = keys, monotonic(), ""
        except (ConfigError, TimeoutError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            self._problem = f"cannot get the keys of the issuer {self._issuer}: {str(error) or type(error).__name__}"
            if self._keys:
                logging.getLogger("toolhaft").warning(self._problem)
        self._tried_at = monotonic()

    async def _keys_url(self, http: Any) -> str:
        parts = urlsplit(self._issuer)
        origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
        places = f"{path}/.well-known/openid-configuration", f"/.well-known/oauth-authorization-server{path}"
        for place in places:
            if "jwks_uri" in (metadata := await _document(http, origin + place)):
                if metadata.get("issuer") != self._issuer:
                    raise ConfigError(f"it calls itself {metadata.get('issuer')!r}; give exactly that as the issuer")
                require_safe_url(url := str(metadata["jwks_uri"]), "its jwks_uri")
                return url
        raise ConfigError(f"there is no jwks_uri at {' or '.join(places)}")


async def _document(http: Any, url: str) -> dict[str, Any]:
    """The JSON object at `url`, or an empty one."""
    body = bytearray()
    async with http.stream("GET", url, headers={"Accept": "application/json"}) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_BYTES:
                raise ConfigError(f"{url} is larger than {_MAX_BYTES} bytes")
    with suppress(ValueError, RecursionError):
        if response.is_success and isinstance(document := json.loads(body), dict):
            return document
    return {}
