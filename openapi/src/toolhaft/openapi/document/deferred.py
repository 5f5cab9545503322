"""Parts of a document that are built when first needed. Most of a large one describes replies, which no tool shows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

T = TypeVar("T")

_DEEPEST = 4


class Deferred(Struct):
    """Stands for an operation's `responses`, or for one named component. No public method gives one out."""

    build: Callable[[Any], Any]
    source: Any


def built(value: Any) -> Any:
    """`value`, or what it stands for."""
    return value.build(built(value.source)) if type(value) is Deferred else value


def filled_in(value: T, depth: int = 0) -> T:
    """`value` itself, with each deferred part built in its place. `depth` is its own, within the document."""
    if isinstance(value, dict) and depth < _DEEPEST:
        for key, each in value.items():
            if type(each) is Deferred:
                value[key] = built(each)
            else:
                filled_in(each, depth + 1)
    return value
