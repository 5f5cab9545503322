"""Reads a repeated part once. In a large document, most parameters and server lists are copies of a few."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_SHORT = 4096
# The hook is for YAML's `Numeral`, which must differ from the same digits in quotes.
_as_written = msgspec.json.Encoder(enc_hook=lambda numeral: msgspec.Raw(str(numeral).encode())).encode


def once_for_alike(read: Callable[[Any], T]) -> Callable[[Any], T]:
    """`read`, giving one shared result for all short values that are written the same."""
    short: dict[bytes, T] = {}
    long: dict[int, tuple[Any, T]] = {}

    def remembering(raw: Any) -> T:
        if id(raw) in long:
            return long[id(raw)][1]
        written = _as_written(raw)
        if len(written) > _SHORT:  # known by identity, or each use of a shared one would cost its length
            return long.setdefault(id(raw), (raw, read(raw)))[1]
        if (result := short.get(written)) is None:
            result = short[written] = read(raw)
        return result

    return remembering
