"""Reads a result once, so that what is checked is all that anyone gets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from toolhaft.tools import JsonReader

_PLAIN = frozenset([dict, list, tuple, set, frozenset, str, int, float, bool, type(None)])
# What a reader with no room makes of one item.
(_MARK_OF_CUT,) = JsonReader(-1).read(iter([None]))


class ResultReader(JsonReader):
    """`used_up` also tells that a second reading could give something else, so the data must replace the value.

    Args:
        clean: Gets any bytes, before they become Base64 in which nothing can be recognised.
    """

    def __init__(self, max_chars: int, fallback: Callable[[Any], Any], clean: Callable[[bytes], bytes] = bytes) -> None:
        super().__init__(max_chars, fallback)
        self._clean = clean

    def read(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return super().read(value)
        if isinstance(value, bytes | bytearray | memoryview):
            cleaned = self._clean(given := bytes(value))
            self.used_up |= cleaned != given
            return super().read(cleaned)
        data = super().read(value)
        # A cursor or a query may give other rows next time, and a collection that was cut has rows that nobody checked.
        if type(data) is list and hasattr(value, "__iter__") and not hasattr(value, "__pydantic_serializer__"):
            self.used_up |= not hasattr(value, "__len__") or (bool(data) and data[-1] is _MARK_OF_CUT)
        return data
