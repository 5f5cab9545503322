"""Reads a repeated part once. In a large document, most parameters and server lists are copies of a few."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# The hook is for YAML's `Numeral`, which must differ from the same digits in quotes.
_as_written = msgspec.json.Encoder(enc_hook=lambda numeral: msgspec.Raw(str(numeral).encode())).encode


def once_for_alike(read: Callable[[Any], T]) -> Callable[[Any], T]:
    """`read`, giving one shared result for all values that are written the same."""
    known: dict[bytes, T] = {}

    def remembering(raw: Any) -> T:
        written = _as_written(raw)
        if (result := known.get(written)) is None:
            result = known[written] = read(raw)
        return result

    return remembering
