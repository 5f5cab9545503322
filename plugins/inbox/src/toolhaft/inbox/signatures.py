"""Webhook signatures, in the Standard Webhooks scheme."""

from __future__ import annotations

import base64
import hmac
import json
import time
from collections.abc import Mapping
from typing import Any

from toolhaft.errors import ConfigError, ToolhaftError

_PREFIX = "whsec_"
_SHORTEST_KEY = 24


class InvalidSignature(ToolhaftError):
    """A delivery was not signed with this secret, or not lately."""


def secret_of(key: bytes) -> str:
    return _PREFIX + base64.b64encode(key).decode()


def key_of(secret: str) -> bytes:
    try:
        if len(key := base64.b64decode(secret.strip().removeprefix(_PREFIX), validate=True)) >= _SHORTEST_KEY:
            return key
    except ValueError:
        pass
    raise ConfigError(
        f"a webhook secret is at least {_SHORTEST_KEY} random bytes in base64, as from `openssl rand -base64 32`"
    )


def signed_headers(key: bytes, event_id: str, body: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    return {"webhook-id": event_id, "webhook-timestamp": now, "webhook-signature": _sign(key, event_id, now, body)}


def verify_webhook(secret: str, headers: Mapping[str, str], body: bytes, *, tolerance: float = 300) -> dict[str, Any]:
    """The event in a delivery, or `InvalidSignature`. Give the body exactly as it arrived."""
    given = {name.lower(): value for name, value in headers.items()}
    event_id, sent_at, signatures = (given.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    expected = _sign(key_of(secret), event_id, sent_at, body).encode()
    if not any(hmac.compare_digest(expected, each.encode()) for each in signatures.split()):
        raise InvalidSignature("the webhook's signature does not match")
    if abs(time.time() - int(sent_at)) > tolerance:
        raise InvalidSignature(f"the webhook was not signed within {tolerance:g} s of now")
    return dict(json.loads(body))


def _sign(key: bytes, event_id: str, sent_at: str, body: bytes) -> str:
    return "v1," + base64.b64encode(hmac.digest(key, f"{event_id}.{sent_at}.".encode() + body, "sha256")).decode()
