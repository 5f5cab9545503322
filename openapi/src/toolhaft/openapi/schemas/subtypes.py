"""Finds the subtypes of a schema that has a discriminator and does not list them in a union."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.errors import InvalidSpecError

_HOMES = ("#/components/schemas", "#/definitions")
_OWN_VALUE = ("x-discriminator-value", "x-ms-discriminator-value")


class Subtypes:
    def __init__(self, resolver: ReferenceResolver) -> None:
        self._resolver = resolver

    def of(self, base: dict[str, Any]) -> list[dict[str, Any]]:
        """Each subtype's schema, with the discriminating field set to the values that choose it."""
        given = base["discriminator"]
        field, mapping = (given.get("propertyName"), given.get("mapping")) if isinstance(given, dict) else (given, None)
        if not isinstance(field, str):
            return []
        found: dict[int, tuple[str, list[str]]] = {}
        for value, target in mapping.items() if isinstance(mapping, dict) else ():
            ref = self._named.get(str(target), (str(target),))[0]
            with suppress(InvalidSpecError):
                found.setdefault(id(self._resolver.lookup(ref)), (ref, []))[1].append(str(value))
        # One that the mapping leaves out is chosen by its own name.
        for name in self._descendants(base):
            ref, schema = self._named[name]
            found.setdefault(id(schema), (ref, [str(next((schema[key] for key in _OWN_VALUE if key in schema), name))]))
        found.pop(id(base), None)
        return [{"allOf": [{"$ref": ref}, {"properties": {field: {"enum": values}}}]} for ref, values in found.values()]

    def _descendants(self, base: dict[str, Any]) -> list[str]:
        names = list(self._children.get(id(base), ()))
        seen = set(names)
        for name in names:
            names += [child for child in self._children.get(id(self._named[name][1]), ()) if child not in seen]
            seen.update(self._children.get(id(self._named[name][1]), ()))
        return names

    @cached_property
    def _named(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """The reference to each of the document's named schemas, and the schema."""
        named = {}
        for home in _HOMES:
            with suppress(InvalidSpecError):
                for name, schema in self._resolver.mapping(self._resolver.lookup(home), home).items():
                    ref = f"{home}/{quote(name.replace('~', '~0').replace('/', '~1'))}"
                    with suppress(InvalidSpecError):
                        if isinstance(schema := self._resolver.resolve(schema), dict):
                            named[name] = ref, schema
        return named

    @cached_property
    def _children(self) -> dict[int, list[str]]:
        """The names of the schemas that extend each schema, by its id."""
        children: dict[int, list[str]] = {}
        for name, (_, schema) in self._named.items():
            for member in schema["allOf"] if isinstance(schema.get("allOf"), list) else ():
                with suppress(InvalidSpecError):
                    children.setdefault(id(self._resolver.resolve(member)), []).append(name)
        return children
