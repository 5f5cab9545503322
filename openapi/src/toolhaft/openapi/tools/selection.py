"""Chooses operations."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from typing import TypedDict

from toolhaft.errors import ConfigError
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.document.shapes import METHODS


class Selection(TypedDict, total=False):
    """An operation is kept if it passes all of `tags`, `methods`, `names` and `where`, or is named in `also`.

    `exclude` and `exclude_tags` then remove it whatever else is said. A name is the tool's, the operationId, or
    a route such as `GET /pets/{id}`.
    """

    tags: Collection[str] | None
    methods: Collection[str] | None
    names: Collection[str] | None
    where: Callable[[Operation], object] | None
    also: Collection[str] | None
    exclude: Collection[str] | None
    exclude_tags: Collection[str] | None


def known_names(given: Collection[str] | None, known: Collection[str], option: str) -> set[str]:
    """A misspelt name is an error: in `exclude`, it would leave a tool that was meant to go."""
    names = {given} if isinstance(given, str) else set(given or ())
    for name in sorted(names.difference(known)):
        close = get_close_matches(name, known, 3, 0.5)
        raise ConfigError(
            f"{option}: the document has no {name!r}" + (f"; the nearest: {', '.join(close)}" if close else "")
        )
    return names


def aliases_of(operations: Sequence[Operation]) -> set[str]:
    return {alias for each in operations for alias in each.aliases}


def select(operations: Sequence[Operation], everything: Sequence[Operation], selection: Selection) -> list[Operation]:
    """Those of `operations` that `selection` keeps. Names are checked against `everything`."""
    if unknown := selection.keys() - Selection.__optional_keys__:
        raise ConfigError(f"unknown option {min(unknown)!r}")
    if not selection:
        return list(operations)
    aliases, all_tags = aliases_of(everything), {tag for each in everything for tag in each.tags}
    names, also, exclude = (known_names(selection.get(key), aliases, key) for key in ("names", "also", "exclude"))  # type: ignore[arg-type]
    tags = known_names(selection.get("tags"), all_tags, "tags")
    exclude_tags = known_names(selection.get("exclude_tags"), all_tags, "exclude_tags")
    given = selection.get("methods") or ()
    methods = {each.upper() for each in ([given] if isinstance(given, str) else given)}
    known_names(methods, {*map(str.upper, METHODS), *(each.method for each in everything)}, "methods")
    where = selection.get("where")

    def passes(operation: Operation) -> bool:
        return (
            (selection.get("tags") is None or not tags.isdisjoint(operation.tags))
            and (selection.get("methods") is None or operation.method in methods)
            and (selection.get("names") is None or not names.isdisjoint(operation.aliases))
            and (where is None or bool(where(operation)))
        )

    return [
        each
        for each in operations
        if (passes(each) or also & each.aliases)
        and not (exclude & each.aliases or exclude_tags.intersection(each.tags))
    ]
