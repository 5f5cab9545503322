"""The phrases of validation problems, shared so that every kind of tool words them alike."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

from pydantic_core import to_json

from toolhaft.schema.wire import Problem

_MAX_LISTED = 20
_TYPES = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
    "null": "null",
}


def listing(values: Collection[Any]) -> str:
    """The first few of a schema's own names or choices, as JSON."""
    shown = [to_json(value, fallback=str).decode()[:100] for value in islice(values, _MAX_LISTED)]
    return ", ".join(shown) + (", ..." if len(values) > _MAX_LISTED else "")


def choices(values: Collection[Any]) -> str:
    return listing(values) if len(values) == 1 else f"one of {listing(values)}"


def types(names: Iterable[str]) -> str:
    wanted = set(names)
    if "number" in wanted:
        wanted.discard("integer")
    return " or ".join(text for name, text in _TYPES.items() if name in wanted) or "no value"


def text_format(name: object) -> str:
    return {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ssZ"}.get(str(name), str(name))


def missing(expected: str) -> str:
    return f"missing, expected {expected}"


def respelled(problem: Problem, names: Mapping[Any, str]) -> Problem:
    """A problem with each argument under the name that the model knows."""
    path, text = problem
    if len(path) == 1 and text.startswith(("unknown name", "missing, needed")):
        for name, new in names.items():
            text = text.replace(listing([name]), listing([new]))
    return (*(names.get(name, name) for name in path[:1]), *path[1:]), text


def unknown(names: Collection[str]) -> str:
    return f"unknown name, expected {choices(names)}" if names else "unknown name, none is expected here"
