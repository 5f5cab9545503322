"""Reads the parts of a document that people leave empty or get wrong."""

from __future__ import annotations

from typing import Any

from toolhaft.openapi.errors import InvalidSpecError, SpecLoadError

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
UNREADABLE = "x-toolhaft-unreadable"
"""Stands in for an operation that an adapter could not convert, and holds the cause."""
# What a value of the wrong type can raise where no check names it.
BROKEN = (SpecLoadError, AttributeError, LookupError, TypeError, ValueError, RecursionError)


def mapping(value: Any, what: str) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value:
        raise InvalidSpecError(f"{what} must be a mapping, not {str(value)[:40]!r}")
    return {}


def sequence(value: Any, what: str) -> list[Any]:
    if isinstance(value, list):
        return value
    if value:
        raise InvalidSpecError(f"{what} must be a list, not {str(value)[:40]!r}")
    return []


def texts(value: Any) -> list[str]:
    """A list of names, of which a single one is often written bare."""
    return list(map(str, value)) if isinstance(value, list) else [str(value)] if value else []


def prose(value: Any) -> str:
    """A summary or a description. Some documents put a `$ref` or a list there."""
    return value.strip() if isinstance(value, str) else ""


def flag(value: Any) -> bool:
    """A boolean, also as YAML 1.1 spells it, or quoted."""
    return value is True or (type(value) is str and value.lower() in ("true", "yes", "on"))


def cause_of(error: BaseException) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return str(error) if isinstance(error, SpecLoadError) else f"a value has the wrong form ({error!r})"
