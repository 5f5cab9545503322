"""Finds the JSON numbers that would reach a `Decimal` rounded, as pydantic reads them through a float."""

from __future__ import annotations

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from toolhaft.schema.json_schema.shape import Shape
from toolhaft.schema.repair import entries
from toolhaft.schema.wire import MAX_ARGUMENT_DEPTH, Path, Problem

_ROUNDED = object()


def rounded_decimals(text: Any, shape: Shape, path: Path = ()) -> Iterator[Problem]:
    """The places in JSON text that take a decimal, and hold a number that a float would change."""
    try:
        value = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_float=_exact)
    except (ValueError, RecursionError):
        return  # validation says what is wrong with it
    yield from _within(value, shape, path)


def _exact(literal: str) -> object:
    number = float(literal)
    try:
        return number if Decimal(repr(number)) == Decimal(literal) else _ROUNDED
    except ArithmeticError:  # an exponent beyond even a decimal's
        return _ROUNDED


def _within(value: Any, shape: Shape, path: Path) -> Iterator[Problem]:
    if value is _ROUNDED:
        # A decimal is shown as a number or a string.
        if all(any(part.get("type") == kind for part in shape.parts) for kind in ("number", "string")):
            yield path, "has more digits than a JSON number keeps; send it as a string"
    elif isinstance(value, str):
        if "string" not in shape.types:  # JSON sent as text, which repair would read
            yield from rounded_decimals(value, shape, path)
    elif len(path) <= MAX_ARGUMENT_DEPTH:
        for key, item in entries(value):
            yield from _within(item, shape.child(key), (*path, key))
