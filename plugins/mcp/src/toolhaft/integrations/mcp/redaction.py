"""Keeps the credentials that a server repeats out of results and logs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

_SENSITIVE_NAME = re.compile(r"(?i)authorization|key|token|secret|password")
SELDOM_BY_CHANCE = 8


def secrets_in(headers: Mapping[str, str]) -> list[str]:
    return [value.rpartition(" ")[2] for name, value in headers.items() if value and _SENSITIVE_NAME.search(name)]


def redacted(value: Any, secrets: Iterable[str]) -> Any:
    """A text or a JSON value without `secrets`. A short one counts only as a whole word, since data may hold it."""
    spellings = sorted({form for each in secrets for form in (each, quote(each, safe=""))}, key=len, reverse=True)
    patterns = [
        re.escape(each) if len(each) >= SELDOM_BY_CHANCE else rf"(?<!\w){re.escape(each)}(?!\w)" for each in spellings
    ]
    return _without(re.compile("|".join(patterns)), value) if patterns else value


def _without(secret: re.Pattern[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {_without(secret, name): _without(secret, each) for name, each in value.items()}
    if isinstance(value, list):
        return [_without(secret, each) for each in value]
    return secret.sub("[redacted]", value) if isinstance(value, str) else value
