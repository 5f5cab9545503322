"""What a schema says about one place in a value, with references followed and all branches pooled.

A shape never decides validity. It guides repair, messages and the classes of `.model`, and it is worked out
only as far as a value reaches, so the size of the document does not matter.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from toolhaft.schema import wording
from toolhaft.schema.json_schema.document import Document, Node, Schema, item_schemas, mapping, sequence
from toolhaft.schema.json_schema.patterns import matches

ALL_TYPES = frozenset(["null", "boolean", "integer", "number", "string", "array", "object"])
_TYPE_NAMES = {type(None): "null", bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}


def type_of(value: Any) -> str:
    """The narrowest JSON type of a value, in which 5.0 is an integer."""
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return _TYPE_NAMES.get(type(value), "string")


def declared_types(node: Schema) -> frozenset[str]:
    """The types that the `type` keyword admits."""
    named = [node["type"]] if isinstance(node.get("type"), str) else sequence(node, "type")
    known = ALL_TYPES.intersection(name or "null" for name in named) or ALL_TYPES
    return known | {"integer"} if "number" in known else known


def type_keyword(types: frozenset[str]) -> Schema:
    """The schema that admits these types."""
    names = sorted(types - {"integer"} if "number" in types else types)
    return {"type": names[0] if len(names) == 1 else names} if names else {"not": {}}


def declared_choices(node: Schema) -> list[Any] | None:
    return [node["const"]] if "const" in node else node["enum"] if isinstance(node.get("enum"), list) else None


def property_schemas(node: Schema, name: str) -> list[Node]:
    """The subschemas of `node` that govern a property."""
    found = [child for pattern, child in mapping(node, "patternProperties").items() if matches(pattern, name)]
    if name in mapping(node, "properties"):
        return [node["properties"][name], *found]
    return found or ([node["additionalProperties"]] if "additionalProperties" in node else [])


class Shape:
    """The place that any one of `nodes` describes."""

    def __init__(self, document: Document, nodes: Iterable[Node], known: dict[Any, Any]) -> None:
        self.document = document
        self.nodes = list(nodes)
        self._known = known
        self._children: dict[str | int, Shape] = {}
        self._passed_over: frozenset[int] = frozenset()

    @classmethod
    def of(cls, document: Document) -> Shape:
        return cls(document, [document.root], {})

    def at(self, nodes: Iterable[Node]) -> Shape:
        """The one shape for these nodes of the same document."""
        distinct = {id(node): node for node in map(self._target, nodes)}
        key = frozenset(distinct)
        if key not in self._known:
            self._known[key] = Shape(self.document, distinct.values(), self._known)
        shape: Shape = self._known[key]
        return shape

    def _target(self, node: Node) -> Node:
        if isinstance(node, dict) and len(node) == 1 and isinstance(node.get("$ref"), str):
            return self.document.resolve(node["$ref"])
        return node

    def _certain(self, node: Schema) -> list[Node]:
        """The subschemas that apply wherever `node` does."""
        ref = node.get("$ref")
        return [*([self.document.resolve(ref)] if isinstance(ref, str) else []), *sequence(node, "allOf")]

    def _reach(self, nodes: list[Node], branches: bool) -> Iterator[Schema]:
        stack, seen = nodes[::-1], set(self._passed_over)
        while stack:
            node = stack.pop()
            if isinstance(node, dict) and id(node) not in seen:
                seen.add(id(node))
                yield (node := self.document.own(node))
                inner = self._certain(node)
                if branches:
                    inner += [*sequence(node, "anyOf"), *sequence(node, "oneOf"), node.get("then"), node.get("else")]
                    inner += mapping(node, "dependentSchemas").values()
                stack += reversed(inner)

    @cached_property
    def parts(self) -> list[Schema]:
        """Every schema object that may apply here."""
        return list(self._reach(self.nodes, branches=True))

    @cached_property
    def names(self) -> dict[str, None]:
        """The declared properties, in order."""
        return {name: None for part in self.parts for name in mapping(part, "properties")}

    @cached_property
    def required(self) -> set[str]:
        """The properties that every valid object has."""
        each = [
            {name for part in self._reach([node], branches=False) for name in sequence(part, "required")}
            for node in self.nodes
        ]
        return set.intersection(*each) if each else set()

    @cached_property
    def types(self) -> frozenset[str]:
        return frozenset().union(*map(self._types_of, self.nodes)) if self.nodes else ALL_TYPES

    def _types_of(self, node: Node, within: frozenset[int] = frozenset()) -> frozenset[str]:
        if not isinstance(node, dict) or id(node) in within:
            return frozenset() if node is False else ALL_TYPES
        key = id(node)
        if key not in self._known:
            own, within = self.document.own(node), within | {key}
            found = declared_types(own).intersection(*(self._types_of(each, within) for each in self._certain(own)))
            if (choices := declared_choices(own)) is not None:
                found &= set(map(type_of, choices))
            for keyword in ("anyOf", "oneOf"):
                if branches := sequence(own, keyword):
                    found &= frozenset().union(*(self._types_of(each, within) for each in branches))
            self._known[key] = found | {"null"} if own.get("nullable") is True else found
        types: frozenset[str] = self._known[key]
        return types

    def admits(self, value: Any) -> bool:
        return type_of(value) in self.types

    @cached_property
    def choices(self) -> list[Any] | None:
        """The only values allowed, if the schema plainly lists them."""
        parts = self._reach(self.nodes, branches=False) if len(self.nodes) == 1 else ()
        return next((found for part in parts if (found := declared_choices(part))), None)

    @cached_property
    def expected(self) -> str:
        if self.choices:
            return wording.choices(self.choices)
        if self.types == ALL_TYPES:
            return "a value"
        form = self.annotation("format") if "string" in self.types else None
        return wording.types(self.types) + (f" ({wording.text_format(form)})" if form else "")

    def annotation(self, keyword: str) -> Any:
        return next((part[keyword] for part in self.parts if keyword in part), None)

    def child(self, key: str | int) -> Shape:
        """The shape of a property or an item."""
        if isinstance(key, int):
            key = min(key, self._longest_prefix)
        if key in self._children:
            return self._children[key]
        if isinstance(key, int):
            each = (first[key] if key < len(first) else rest for first, rest in map(item_schemas, self.parts))
            nodes = [node for node in each if node is not None]
        else:
            nodes = [node for part in self.parts for node in property_schemas(part, key)]
        shape = self.at(node for node in nodes if node is not False)
        # Undeclared names come from the caller, so remembering them would grow without end.
        if isinstance(key, int) or key in self.names:
            self._children[key] = shape
        return shape

    def alias(self, other: str, name: str) -> None:
        """Let `other` lead to the property `name` too."""
        self._children[other] = self.child(name)

    @cached_property
    def _longest_prefix(self) -> int:
        return max((len(item_schemas(part)[0]) for part in self.parts), default=0)

    @cached_property
    def _branches(self) -> list[Node]:
        """The members of unions here, if more than one could be an object."""
        found = [each for part in self.parts for each in sequence(part, "anyOf") + sequence(part, "oneOf")]
        objects = [each for each in found if "object" in self._types_of(each)]
        return objects if len(objects) > 1 else []

    def matching(self, value: Any) -> Shape:
        """This shape without the union members that an object's tags rule out."""
        if not isinstance(value, dict) or not self._branches:
            return self
        out = frozenset(id(branch) for branch in self._branches if self.at([branch]).contradicts(value))
        if not out or len(out) == len(self._branches):
            return self
        if (key := (id(self), out)) not in self._known:
            narrower = Shape(self.document, self.nodes, self._known)
            narrower._passed_over = out
            self._known[key] = narrower
        shape: Shape = self._known[key]
        return shape

    @cached_property
    def _tags(self) -> dict[str, Any]:
        return {
            name: choices[0]
            for part in self._reach(self.nodes, branches=False)
            for name, node in mapping(part, "properties").items()
            if (choices := self.at([node]).choices) and len(choices) == 1 and isinstance(choices[0], str)
        }

    def contradicts(self, value: dict[str, Any]) -> bool:
        """Whether a property that can have only one text has another in `value`."""
        return any(value.get(name) not in (tag, None) for name, tag in self._tags.items())
