"""Merges `allOf` into one schema, which a model reads more easily and `readOnly` can be applied to."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.document.shapes import sequence
from toolhaft.openapi.errors import InvalidSpecError
from toolhaft.openapi.schemas.keywords import limit_of

_UNIONS = ("oneOf", "anyOf")
_SHAPES = {"$ref", "allOf", *_UNIONS}
_TIGHTER = dict.fromkeys(("minimum", "minLength", "minItems"), max)
_TIGHTER |= dict.fromkeys(("maximum", "maxLength", "maxItems"), min)


class Merger:
    def __init__(self, resolver: ReferenceResolver) -> None:
        self._resolver = resolver
        self._merged: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._named: dict[int, tuple[Any, set[int]]] = {}
        self._open: set[int] = set()

    def merged(self, raw: Any) -> dict[str, Any]:
        """`raw` with no `$ref` or `allOf` at its top, but for a second union, which stays under `allOf`."""
        if not isinstance(raw, dict):
            return {}
        if "allOf" not in raw and "$ref" not in raw:
            return raw
        if id(raw) in self._open:
            if "allOf" in raw:  # all that it says is already being merged in
                return {}
            raise InvalidSpecError("a schema is made of itself, through $ref or allOf")
        if id(raw) not in self._merged:
            self._open.add(id(raw))
            try:
                self._merged[id(raw)] = raw, self._merge(raw)
            finally:
                self._open.discard(id(raw))
        return self._merged[id(raw)][1]

    def _merge(self, raw: dict[str, Any]) -> dict[str, Any]:
        members = sequence(raw.get("allOf"), "allOf")
        if isinstance(ref := raw.get("$ref"), str):
            members = [self._resolver.lookup(ref), *members]
        result: dict[str, Any] = {}
        for member in members:
            result = _both(result, self._without_subtypes(self.merged(member), raw))
        return _both(result, {key: value for key, value in raw.items() if key not in ("allOf", "$ref")})

    def _without_subtypes(self, base: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
        """A base type often lists its subtypes. Inside one of them, that list would loop for ever."""
        for union in _UNIONS:
            if (members := sequence(base.get(union), union)) and id(child) in self._named_in(members):
                return {key: value for key, value in base.items() if key != union}
        return base

    def _named_in(self, members: list[Any]) -> set[int]:
        if id(members) not in self._named:
            refs = (each.get("$ref") for each in members if isinstance(each, dict))
            named: set[int] = set()
            for ref in refs:
                with suppress(InvalidSpecError):  # a broken subtype must not harm the others
                    named.update([id(self._resolver.lookup(ref))] if isinstance(ref, str) else ())
            self._named[id(members)] = members, named
        return self._named[id(members)][1]


def _both(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    result = first | second
    for key in first.keys() & second.keys():
        old, new = first[key], second[key]
        if key in _TIGHTER and (limits := [each for each in map(limit_of, (old, new)) if each is not None]):
            result[key] = _TIGHTER[key](limits)
        elif old is new or type(old) is not type(new):
            result[key] = old if key == "required" and type(old) is list else new
        elif key == "properties" and type(old) is dict:
            result[key] = old | {name: _refined(old.get(name), each) for name, each in new.items()}
        elif key == "items":
            result[key] = _refined(old, new)
        elif key in ("required", "allOf") and type(old) is list:
            result[key] = old + [each for each in new if each not in old]
        elif key == "enum" and type(old) is list:
            result[key] = [each for each in new if each in old] or new
    for union in _UNIONS:
        if union in first and union in second and first[union] != second[union]:
            result["allOf"] = [*result.get("allOf", ()), {union: first[union]}]
    return result


def _refined(old: Any, new: Any) -> Any:
    """One property that two members both describe."""
    if not (isinstance(old, dict) and isinstance(new, dict)) or _SHAPES & new.keys():
        return new
    return old | new if _SHAPES & old.keys() else _both(old, new)
