"""Keeps credentials out of replies, errors and logs."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Iterable
from contextvars import ContextVar
from functools import lru_cache
from urllib.parse import quote, quote_plus

import httpx

from toolhaft.openapi.urls import without_secrets

REDACTED = b"[redacted]"
SENSITIVE_NAME = re.compile(
    r"(?i)(auth|key|token|secret|passw|cookie|session|signature|credential|jwt)(?!.*(email|user|name|type|version)$)"
)
# A shorter value is likely to occur in real data by chance, which replacing it would corrupt.
_MIN_IN_DATA, _MIN_IN_ERROR = 8, 4

_sending: ContextVar[bool] = ContextVar("toolhaft_openapi_sending", default=False)


@lru_cache(256)
def _spellings(secret: str) -> tuple[bytes, ...]:
    escaped = json.dumps(secret)[1:-1]
    forms = {secret, quote(secret, safe=""), quote(secret), quote_plus(secret), escaped, escaped.replace("/", "\\/")}
    return tuple(form.encode() for form in forms)


def redact(data: bytes, secrets: Iterable[str], is_error: bool) -> bytes:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= (_MIN_IN_ERROR if is_error else _MIN_IN_DATA):
            for spelling in _spellings(secret):
                data = data.replace(spelling, REDACTED)
    return data


class masked_in_logs:
    """Inside this block, httpx logs its URLs without their query, where a key may be."""

    def __enter__(self) -> None:
        self._token = _sending.set(True)

    def __exit__(self, *_: object) -> None:
        _sending.reset(self._token)


def _mask_urls(record: logging.LogRecord) -> bool:
    if _sending.get() and isinstance(record.args, tuple):
        record.args = tuple(without_secrets(each) if isinstance(each, httpx.URL) else each for each in record.args)
    return True


def _drop_wire_trace(record: logging.LogRecord) -> bool:
    """The trace quotes a reply's headers, where a redirect repeats the key."""
    return not (_sending.get() and "return_value=" in record.getMessage())


logging.getLogger("httpx").addFilter(_mask_urls)
logging.getLogger("httpcore.http11").addFilter(_drop_wire_trace)
logging.getLogger("httpcore.http2").addFilter(_drop_wire_trace)
