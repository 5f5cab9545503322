"""Reading JSON without changing a digit of it, and writing it in the least room."""

from __future__ import annotations

import json
from typing import Any

_DEEPEST = 40


class Literal(str):
    """A number, as it was written."""

    __slots__ = ()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found


_decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=Literal, parse_int=Literal, parse_constant=Literal)
quote = json.JSONEncoder(ensure_ascii=False).encode


def parse(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array in the text, or None if it is better treated as text."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value: dict[str, Any] | list[Any] = _decoder.decode(text)
    except (ValueError, RecursionError):
        return None
    level = [value]
    for _ in range(_DEEPEST):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return value
    return None


def compact(text: str) -> str:
    """The same data as JSON with no spaces, and with lists of like records as columns and rows."""
    value = parse(text)
    return text if value is None else _write(value)


def _write(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{quote(key)}:{_write(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, list):
        return value if isinstance(value, Literal) else quote(value)
    if len(value) > 2 and all(isinstance(row, dict) and row and row.keys() == value[0].keys() for row in value):
        rows = ",".join("[" + ",".join(_write(row[key]) for key in value[0]) + "]" for row in value)
        return f'{{"columns":[{",".join(map(quote, value[0]))}],"rows":[{rows}]}}'
    return "[" + ",".join(map(_write, value)) + "]"
