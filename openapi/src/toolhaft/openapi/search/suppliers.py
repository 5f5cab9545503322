"""Which operations give the ids that another needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolhaft.openapi.document.loader import VARIABLE
from toolhaft.openapi.document.models import Operation, Parameter
from toolhaft.openapi.search.words import terms

_ID_WORDS = frozenset(terms("id ids uuid guid uid sid gid key slug name number uri"))
_SEARCH_WORDS = frozenset(terms("search find lookup query"))
_SELF_WORDS = frozenset(terms("me self myself whoami"))
_USER = terms("user")[0]


class Supplier(NamedTuple):
    position: int
    fit: float
    """How surely it gives the id, from 0 to 1."""
    by_name: bool
    """It finds a thing from its name."""


def path_terms(operation: Operation) -> list[str]:
    return list(terms(VARIABLE.sub(" ", operation.path)))


def is_search(operation: Operation) -> bool:
    return not _SEARCH_WORDS.isdisjoint(path_terms(operation)) and operation.method in ("GET", "POST", "QUERY")


class Suppliers:
    """Goes by the document's `links`, and by how REST paths are laid out."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._operations = operations
        self.searches = [position for position, each in enumerate(operations) if is_search(each)]
        self._by_shape: dict[str, int] = {}
        self._by_thing: defaultdict[str, list[Supplier]] = defaultdict(list)
        self._linked: defaultdict[str | None, list[Supplier]] = defaultdict(list)
        self._known: dict[int, list[tuple[str, list[Supplier]]]] = {}
        for position, operation in enumerate(operations):
            for response in operation.responses.values():
                for target in response.links:
                    self._linked[target].append(Supplier(position, 1.0, False))
            if operation.method == "GET":
                self._by_shape.setdefault(_shape(operation.path), position)
            for thing, fit in _offers(operation):
                self._by_thing[thing].append(Supplier(position, fit, is_search(operation)))

    def of(self, position: int) -> list[tuple[str, list[Supplier]]]:
        """Each id that an operation needs, with the operations that can give it."""
        if position not in self._known:
            operation = self._operations[position]
            needs = [(name, self._for(operation, each)) for name, each in operation.arguments.items() if _is_id(each)]
            self._known[position] = [(name, found) for name, found in needs if found]
        return self._known[position]

    def _for(self, operation: Operation, parameter: Parameter) -> list[Supplier]:
        before = operation.path.partition(f"{{{parameter.name}}}")[0] if parameter.location == "path" else ""
        named = [term for term in terms(parameter.name) if term not in _ID_WORDS]
        things = {*named[-1:], *terms(VARIABLE.sub(" ", before))[-1:]} or set(path_terms(operation)[-1:])
        found = list(self._linked.get(operation.operation_id, ()))
        if before and (collection := self._by_shape.get(_shape(before))) is not None:
            found.append(Supplier(collection, 0.9, False))
        at_hand = before.count("{")
        for thing in sorted(things):
            found += [
                each
                for each in self._by_thing.get(thing, ())
                if self._operations[each.position].path.count("{") <= at_hand
            ]
        found = [each for each in found if self._operations[each.position] is not operation]
        return sorted(found, key=lambda each: -each.fit)[:20]


def _shape(path: str) -> str:
    return VARIABLE.sub("{}", path).rstrip("/").removesuffix(".json")


def _is_id(parameter: Parameter) -> bool:
    words = terms(parameter.name)
    if parameter.location == "path":
        return not parameter.schema.enum and not {"number", "index", "version", "date"}.intersection(words[-1:])
    return parameter.required and words[-1:] in (("id",), ("uri",))


def _offers(operation: Operation) -> Iterator[tuple[str, float]]:
    """The kinds of thing whose ids it returns."""
    words = [each for each in path_terms(operation) if each != "json"]
    if is_search(operation):
        yield from ((each, 0.9) for each in words if each not in _SEARCH_WORDS)
        for parameter in operation.arguments.values():
            if "type" in terms(parameter.name):  # one search for several kinds of thing
                kinds = (parameter.schema.items or parameter.schema).enum or ()
                yield from ((term, 0.8) for kind in kinds for term in terms(str(kind))[-1:])
    elif operation.method == "GET" and words and not operation.path.rstrip("/").endswith("}"):
        if words[-1] in _SELF_WORDS:
            yield _USER, 0.8
        else:
            yield words[-1], 0.6
            yield from ((each, 0.3) for each in words[:-1] if "{" not in operation.path)
