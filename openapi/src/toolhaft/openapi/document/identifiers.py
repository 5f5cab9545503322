"""Schemas that name themselves with `$id`, which references may use since OpenAPI 3.1."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urljoin


def adopt_identified(document: Any, uri: str, known: dict[str, Any]) -> None:
    """Add each such schema of `document` to `known`, and make the references inside it absolute.

    Most authors mean `#/components/...` or a file beside the document even there. So a reference changes only
    where the `$id` gives it a target.
    """
    holders = []
    waiting, seen = [(document, uri)], {id(document)}
    for value, base in waiting:
        if isinstance(value, dict):
            if isinstance(name := value.get("$id"), str) and (own := _location(base, name)) and name[0] != "#":
                if known.setdefault(own, value) is not value:  # a copied `$id`, whose pointers are still its own
                    known[own := f"{own}?{len(known)}"] = value
                base = own
            if base != uri and isinstance(value.get("$ref"), str):
                holders.append((value, base))
        for each in value.values() if isinstance(value, dict) else value:
            if isinstance(each, dict | list) and id(each) not in seen:
                seen.add(id(each))
                waiting.append((each, base))
    for holder, base in holders:
        location, mark, fragment = holder["$ref"].partition("#")
        target = _location(base, location) if location else base
        starts_there = location or fragment[:1] != "/" or unquote(fragment).split("/")[1] in known[base]
        if target in known and starts_there:
            holder["$ref"] = f"{target}{mark}{fragment}".removesuffix("#")


def _location(base: str, name: str) -> str | None:
    with suppress(ValueError):
        return urljoin(base, name).partition("#")[0] if name else None
    return None
