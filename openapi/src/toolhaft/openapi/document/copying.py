"""Makes plain JSON values of a document that is given as a dict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolhaft.openapi.document.limits import MAX_ALIASED_VALUES, MAX_DEPTH
from toolhaft.openapi.document.scalars import sendable
from toolhaft.openapi.errors import SpecLoadError


def plain_copy(document: Any) -> Any:
    """JSON values with text keys, whichever YAML loader made the dict."""
    seen: set[int] = set()
    shared = 0

    def copy(value: Any, depth: int) -> Any:
        nonlocal shared
        if type(value) is str:
            return sendable(value)
        if value is None or type(value) in (int, float, bool):
            return value
        if not isinstance(value, dict | list | tuple | Mapping):
            return str(getattr(value, "value", value))
        if depth > MAX_DEPTH:
            raise SpecLoadError(f"the document contains itself, or is nested more than {MAX_DEPTH} levels deep")
        if id(value) in seen and (shared := shared + len(value)) > MAX_ALIASED_VALUES:
            raise SpecLoadError(f"the document's shared parts expand to more than {MAX_ALIASED_VALUES:,} values")
        seen.add(id(value))
        if isinstance(value, list | tuple):
            return [copy(each, depth + 1) for each in value]
        return {sendable(str(key)): copy(each, depth + 1) for key, each in value.items()}

    return copy(document, 1)
