"""A JSON Schema document: where its subschemas are, and what its references mean."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]
# A subschema may also be true or false.
Node = Any

DEFINITIONS = ("$defs", "definitions")
NAMED = frozenset(["properties", "patternProperties", "dependentSchemas", "dependencies", *DEFINITIONS])
LISTED = frozenset(["allOf", "anyOf", "oneOf", "prefixItems"])
SINGLE = frozenset(
    ["additionalItems", "additionalProperties", "contains", "else", "if", "items", "not", "propertyNames", "then"]
) | {"unevaluatedItems", "unevaluatedProperties"}
_NESTING = NAMED | LISTED | SINGLE
# "components" is where a schema that was cut from an OpenAPI document keeps its definitions.
_IDENTITY = frozenset(["$schema", "$id", "$anchor", "$dynamicAnchor", "components", *DEFINITIONS])


def children(node: Schema) -> Iterator[tuple[str, Node]]:
    """Each subschema directly inside `node`, after the keyword that holds it."""
    for keyword, held in node.items():
        if keyword in _NESTING:
            if keyword in NAMED and isinstance(held, dict):
                yield from ((f"{keyword}/{name}", child) for name, child in held.items())
            elif isinstance(held, list):
                yield from ((f"{keyword}/{index}", child) for index, child in enumerate(held))
            else:
                yield keyword, held


def walk(root: Schema) -> Iterator[Schema]:
    """Each schema object inside `root`, once. References are not followed."""
    stack, seen = [root], {id(root)}
    while stack:
        node = stack.pop()
        yield node
        for _, child in children(node):
            if isinstance(child, dict) and id(child) not in seen:
                seen.add(id(child))
                stack.append(child)


def copied(value: Any) -> Any:
    """A deep copy of JSON data."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    return [copied(item) for item in value] if isinstance(value, list) else value


def rebuilt(node: Schema, change: Callable[[Node], Node]) -> Schema:
    """A copy of `node` with each subschema changed, and without its definitions and identity."""
    result: Schema = {}
    for keyword, held in node.items():
        if keyword in _IDENTITY:
            continue
        if keyword not in _NESTING:
            result[keyword] = copied(held)
        elif keyword in NAMED and isinstance(held, dict):
            result[keyword] = {
                name: list(child) if isinstance(child, list) else change(child) for name, child in held.items()
            }
        else:
            result[keyword] = [change(child) for child in held] if isinstance(held, list) else change(held)
    return result


def mapping(node: Schema, keyword: str) -> Schema:
    """A keyword's object, or an empty one. Real documents hold nulls and worse."""
    held = node.get(keyword)
    return held if isinstance(held, dict) else {}


def sequence(node: Schema, keyword: str) -> list[Any]:
    """A keyword's array, or an empty one."""
    held = node.get(keyword)
    return held if isinstance(held, list) else []


def item_schemas(node: Schema) -> tuple[list[Node], Node | None]:
    """The schemas of an array's first items, and of the rest, in the spelling of any draft."""
    if isinstance(node.get("items"), list):
        return node["items"], node.get("additionalItems")
    return sequence(node, "prefixItems"), node.get("items")


def definition_name(ref: str, taken: Schema) -> str:
    """A name for a reference's target that needs no escaping and is not in `taken`."""
    name = re.sub(r"[^\w.-]", "_", ref.rpartition("/")[2].lstrip("#"), flags=re.ASCII) or "root"
    while name in taken:
        name += "_"
    return name


class Document:
    """A root schema. References are resolved within it; nothing is ever fetched."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        self._targets: dict[str, Node] = {}
        self._refs_stand_alone = bool(re.search(r"draft-0[3-7]", str(root.get("$schema", ""))))

    def own(self, node: Schema) -> Schema:
        """The keywords of `node` that count: up to draft 7, those beside a `$ref` do not."""
        if self._refs_stand_alone and "$ref" in node:
            return {key: node[key] for key in ("$ref", "description", "default", "nullable") if key in node}
        return node

    def resolve(self, ref: str) -> Node:
        """What a reference points at, or ValueError."""
        if ref not in self._targets:
            self._targets[ref] = self._find(ref)
        return self._targets[ref]

    def _find(self, ref: str) -> Node:
        base, _, fragment = ref.partition("#")
        node: Any
        try:
            if fragment and not fragment.startswith("/"):
                return self._named[f"#{fragment}"]
            node = self._named[base] if base else self.root
            for token in unquote(fragment).split("/")[1:]:
                name = token.replace("~1", "/").replace("~0", "~")
                node = node[int(name) if isinstance(node, list) else name]
        except (LookupError, TypeError, ValueError):
            node = None
        if not isinstance(node, dict | bool):
            raise ValueError(f"$ref {ref!r} points at no schema in this document")
        return node

    @cached_property
    def _named(self) -> dict[str, Schema]:
        return {
            prefix + node[keyword].rstrip("#"): node
            for node in walk(self.root)
            for keyword, prefix in (("$id", ""), ("id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#"))
            if isinstance(node.get(keyword), str)
        }

    def bundle(self, root: Schema, change: Callable[[Schema], Schema] = lambda node: node) -> Schema:
        """A copy of `root` that stands alone, with what it refers to in this document under `$defs`.

        `change` is applied to each schema object, outermost first.
        """
        names: dict[int, str] = {}
        definitions: Schema = {}
        waiting: list[tuple[str, Node]] = []

        def copy(node: Node) -> Node:
            if not isinstance(node, dict):
                return node
            result = rebuilt(change(self.own(node)), copy)
            # Its mapping would point at the old places, and the branches' own constants say the same.
            result.pop("discriminator", None)
            if isinstance(ref := result.get("$ref"), str):
                target = self.resolve(ref)
                if id(target) not in names:
                    name = definition_name(ref, definitions)
                    names[id(target)], definitions[name] = name, None
                    waiting.append((name, target))
                result["$ref"] = f"#/$defs/{names[id(target)]}"
            return result

        bundled: Schema = copy(root)
        for name, target in waiting:
            definitions[name] = copy(target)
        return {**bundled, "$defs": definitions} if definitions else bundled
