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
    r"(?i)(auth(?!or(?!i[sz]))|key|token|secret|passw|cookie|session|signature|credential|jwt)(?!.*(email|user|name|type|version)$)"
)
# A short value, above all a plain word or number, also occurs in real data, which replacing it would corrupt.
_NEVER_BY_CHANCE, _SELDOM_BY_CHANCE, _OFTEN_BY_CHANCE = 16, 8, 4
_WORD_START = rb"(?:(?<!\w)|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4}))"
_AFTER_ITS_NAME = rb"(?i:bearer|authorization|api.?key|token|secret|password|\bkey(?==))[\\\"' :=\[]{1,8}"
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[-+.\w]{0,40}\[redacted\][-+.\w]*', re.DOTALL)

_sending: ContextVar[bool] = ContextVar("toolhaft_openapi_sending", default=False)


@lru_cache(256)
def _spellings(secret: str) -> tuple[bytes, ...]:
    escaped = json.dumps(secret)[1:-1]
    forms = {secret, quote(secret, safe=""), quote(secret), quote_plus(secret), escaped, escaped.replace("/", "\\/")}
    return tuple(form.encode() for form in forms if form)


def redact(data: bytes, secrets: Iterable[str], is_error: bool) -> bytes:
    """The likelier a secret is to occur by chance, the more its surroundings must show that it is the secret."""
    for secret in sorted(secrets, key=len, reverse=True):
        for spelling in _spellings(secret):
            if spelling in data:
                data = _struck(data, spelling, secret.isalpha() or secret.isdigit(), is_error)
    return data


def _struck(data: bytes, secret: bytes, is_plain: bool, is_error: bool) -> bytes:
    if len(secret) >= (_NEVER_BY_CHANCE if is_plain else _SELDOM_BY_CHANCE):
        return data.replace(secret, REDACTED)
    any_word = len(secret) >= (_SELDOM_BY_CHANCE if is_plain and not is_error else _OFTEN_BY_CHANCE)
    before = _WORD_START if any_word else _AFTER_ITS_NAME
    return re.sub(rb"(%b)%b(?!\w)" % (before, re.escape(secret)), rb"\1" + REDACTED, data)


def still_json(redacted: bytes) -> bytes:
    """Quotes each number that was struck."""
    return _JSON_TOKEN.sub(lambda token: token[0] if token[0][:1] == b'"' else b'"%b"' % token[0], redacted)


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
