"""Dotted paths into JSON data. They pass through lists."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeAlias

Path: TypeAlias = tuple[str, ...]
Scalar: TypeAlias = str | int | float


def scalars(data: Any, is_value: Callable[[str], bool] | None = None) -> list[Scalar]:
    """The strings, numbers and booleans in `data`, in order, with those keys for which `is_value` holds."""
    if isinstance(data, str | int | float):
        return [data]
    found: list[Scalar] = []
    if isinstance(data, dict) and is_value:
        found += [key for key in map(str, data) if is_value(key)]
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        found += scalars(item, is_value)
    return found


def surely_at(data: Any, path: Path) -> Iterator[Any]:
    """What stands at exactly `path`."""
    if not path:
        yield data
    elif isinstance(data, list):
        for item in data:
            yield from surely_at(item, path)
    elif isinstance(data, dict) and path[0] in data:
        yield from surely_at(data[path[0]], path[1:])


@lru_cache(1024)
def loose_path(text: str) -> Path:
    """A path for `possibly_at`, in which `passport_number`, `passportNumber` and `Passport Number` are one name."""
    return tuple(re.sub("[_ -]", "", text.lower()).split("."))


def possibly_at(data: Any, path: Path, in_text: Callable[[str, Path], Iterable[Any]]) -> Iterator[Any]:
    """All that a `loose_path` might mean. Keys may have dots, and `in_text` reads text that is in the way."""
    if not path:
        yield data
    elif isinstance(data, list):
        for item in data:
            yield from possibly_at(item, path, in_text)
    elif isinstance(data, dict):
        for key, item in data.items():
            steps = loose_path(str(key))
            if steps[: len(path)] == path[: len(steps)]:
                yield from possibly_at(item, path[len(steps) :], in_text)
    elif isinstance(data, str):
        yield from in_text(data, path)


def whole_text(text: str, path: Path) -> Iterable[Any]:
    return [text]


def labelled_in_text(text: str, path: Path) -> Iterable[Any]:
    """A field of JSON that came as text, or else what follows its name, as in `passport: X123`."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        label = "[_ -]?".join(map(re.escape, path[-1]))
        values = re.findall(rf"""\b{label}["']?\s*[:=]\s*["']?([^\n,;"'}}]+)""", text, re.IGNORECASE)
        return [*values, *(word for value in values for word in value.split()[:1])]
    return possibly_at(data, path, labelled_in_text)


def shared(first: Iterable[Path], second: Iterable[Path]) -> set[Path]:
    """The paths that lie within both."""
    return {max(a, b, key=len) for a in first for b in second if a[: len(b)] == b[: len(a)]}
