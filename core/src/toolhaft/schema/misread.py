"""Finds what pydantic would accept, but read as something other than what was sent."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from toolhaft.schema.json_schema.shape import Shape, declared_choices
from toolhaft.schema.repair import entries
from toolhaft.schema.wire import MAX_ARGUMENT_DEPTH, Path, Problem

_ROUNDED = object()
_DIGITS = re.compile(r"[-+]?[0-9.]+")


def _leaves(value: Any, shape: Shape, path: Path) -> Iterator[tuple[Any, Shape, Path]]:
    if not isinstance(value, dict | list):
        yield value, shape, path
    elif len(path) <= MAX_ARGUMENT_DEPTH:
        shape = shape.matching(value)
        for key, item in entries(value):
            yield from _leaves(item, shape.child(key), (*path, key))


def misread(data: Any, root: Shape) -> Iterator[Problem]:
    """The places where a boolean stands for a number, a number for a boolean choice, or digits for a date."""
    for value, shape, path in _leaves(data, root, ()):
        if isinstance(value, bool):
            wrong = not shape.admits(value) and "integer" in shape.types
        elif isinstance(value, str):
            formats = {part.get("format") for part in shape.parts if part.get("type") == "string"}
            wrong = bool(formats and formats <= {"date", "date-time"} and _DIGITS.fullmatch(value))
        else:
            wrong = value is not None and not shape.admits(value) and any(map(declared_choices, shape.parts))
        if wrong:
            yield path, f"expected {shape.expected}"


def rounded_decimals(text: Any, root: Shape, start: Path = ()) -> Iterator[Problem]:
    """The places in JSON text that take a decimal, and hold a number that pydantic would round through a float."""
    try:
        data = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_float=_exact)
    except (ValueError, RecursionError):
        return  # validation says what is wrong with it
    for value, shape, path in _leaves(data, root, start):
        if isinstance(value, str) and "string" not in shape.types:  # JSON sent as text, which repair would read
            yield from rounded_decimals(value, shape, path)
        elif value is _ROUNDED and {"number", "string"} <= {str(part.get("type")) for part in shape.parts}:
            yield path, "has more digits than a JSON number keeps; send it as a string"


def _exact(literal: str) -> object:
    number = float(literal)
    try:
        return number if Decimal(repr(number)) == Decimal(literal) else _ROUNDED
    except ArithmeticError:  # an exponent beyond even a decimal's
        return _ROUNDED
