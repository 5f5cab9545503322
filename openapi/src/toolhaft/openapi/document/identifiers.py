"""Schemas that name themselves with `$id`, which references may use since OpenAPI 3.1."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urljoin

_DATA = {"example", "examples", "default", "const", "enum"}
_BY_NAME = {"properties", "patternProperties", "$defs", "definitions", "schemas", "responses"}


class _Place(NamedTuple):
    value: Any
    key: str | int = ""
    parent: _Place | None = None

    @property
    def pointer(self) -> str:
        steps, place = [], self
        while place.parent:
            steps.append("/" + quote(str(place.key).replace("~", "~0").replace("/", "~1"), safe="$"))
            place = place.parent
        return "".join(reversed(steps))


def replace_ids_with_pointers(document: Any, uri: str) -> None:
    """Turn each reference that depends on an `$id` of this file into a pointer from the file's top.

    Most authors mean `#/components/...` or a file beside this one, even under an `$id`, and copy files with their
    `$id`. So an `$id` counts in its own file alone, and a reference changes only where it gives a target.
    """
    found = list(_mappings(document, uri))
    named = {base: own for _, base, own in reversed(found) if own}
    anchors = {
        (id(own.value), anchor): place
        for place, _, own in found
        if own and isinstance(anchor := place.value.get("$anchor"), str)
    }
    for place, base, own in found if named else ():
        if isinstance(ref := place.value.get("$ref"), str):
            location, _, fragment = ref.partition("#")
            start = named.get(_joined(base, location) or "") if location else own
            if start and fragment and fragment[0] != "/":
                start, fragment = anchors.get((id(start.value), fragment)), ""
            if start and (fragment or start is not place) and _holds(start.value, fragment):
                place.value["$ref"] = f"#{start.pointer}{fragment}"


def _mappings(document: Any, uri: str) -> Iterator[tuple[_Place, str, _Place | None]]:
    """Each one that is not data, with its base URI, and the schema whose `$id` gives that."""
    waiting: list[tuple[_Place, str, _Place | None]] = [(_Place(document), uri, None)]
    seen = {id(document)}
    for place, base, own in waiting:
        if isinstance(value := place.value, dict):
            name = value.get("$id")
            if isinstance(name, str) and "#" not in name[:-1] and (joined := _joined(base, name.removesuffix("#"))):
                base, own = joined, place
            yield place, base, own
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(each, dict | list) and id(each) not in seen and (key not in _DATA or place.key in _BY_NAME):
                seen.add(id(each))
                waiting.append((_Place(each, key, place), base, own))


def _joined(base: str, name: str) -> str | None:
    with suppress(ValueError):
        return urljoin(base, name) if name else None
    return None


def _holds(value: Any, pointer: str) -> bool:
    with suppress(LookupError, TypeError, ValueError):
        for step in steps_of(unquote(pointer)):
            value = value[int(step) if isinstance(value, list) else step]
        return True
    return False


def steps_of(pointer: str) -> list[str]:
    """The keys in a JSON pointer."""
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
