"""Fold a schema's `$ref` and `allOf` into one schema object."""

from collections.abc import Iterator

from toolhaft.schema.json_schema.document import Document, Node, Schema, mapping, sequence
from toolhaft.schema.json_schema.shape import declared_types, property_schemas, type_keyword

ANNOTATIONS = frozenset(
    ["title", "description", "default", "example", "examples", "deprecated", "readOnly", "writeOnly", "$comment"]
)
_OUTERMOST_WINS = ANNOTATIONS | {"$schema", "$id", "$anchor", "$defs", "definitions", "discriminator", "format"}
_FOLDED = frozenset(["$ref", "allOf", "type", "nullable", "required", "properties"])
# Keywords that take their meaning from one another, so two parts' may not be mixed.
_TOGETHER = (
    frozenset(["if", "then", "else"]),
    frozenset(["contains", "minContains", "maxContains"]),
    frozenset(["prefixItems", "items", "additionalItems"]),
    frozenset(["minimum", "exclusiveMinimum"]),
    frozenset(["maximum", "exclusiveMaximum"]),
)


def merged(document: Document, node: Node) -> Schema:
    """One object that says what `node` and all that it includes say. It shares their subschemas.

    Keywords that two parts give different values stay behind in `allOf`.
    """
    if not isinstance(node, dict):
        return {"not": {}} if node is False else {}
    parts = list(_parts(document, node, set()))
    if len(parts) == 1:
        return {key: value for key, value in parts[0].items() if key not in ("$ref", "allOf")}
    result: Schema = {}
    rest: list[Schema] = []
    for part in parts:
        moved = {
            keyword: part[keyword]
            for group in _TOGETHER
            if _clash(group, result, part)
            for keyword in group & part.keys()
        }
        rest += [moved] if moved else []
        for keyword, value in part.items():
            if keyword in _FOLDED or keyword in moved or result.setdefault(keyword, value) == value:
                continue
            if keyword in ("items", "additionalProperties"):
                result[keyword] = False if False in (value, result[keyword]) else {"allOf": [result[keyword], value]}
            elif keyword not in _OUTERMOST_WINS and not keyword.startswith("x-"):
                rest.append({keyword: value})

    if typed := [part for part in parts if "type" in part]:
        result.update(type_keyword(declared_types(typed[0]).intersection(*map(declared_types, typed))))
    if parts[0].get("nullable") is True or (typed and all(part.get("nullable") is True for part in typed)):
        result["nullable"] = True
    if any("properties" in part for part in parts):
        result["properties"] = {}
    for name in {name: None for part in parts for name in mapping(part, "properties")}:
        found = [child for part in parts for child in property_schemas(part, name) if child is not True]
        if not any(child is False for child in found):
            result["properties"][name] = found[0] if len(found) == 1 else {"allOf": found} if found else {}
        elif result.get("additionalProperties") is not False:
            result["properties"][name] = False
    if required := list({name: None for part in parts for name in sequence(part, "required")}):
        result["required"] = required
    return {**result, "allOf": rest} if rest else result


def _clash(group: frozenset[str], first: Schema, second: Schema) -> bool:
    one, other = ({keyword: part[keyword] for keyword in group & part.keys()} for part in (first, second))
    if one.keys() == other.keys() == {"items"} and list not in (type(one["items"]), type(other["items"])):
        return False
    return bool(one and other) and one != other


def _parts(document: Document, node: Node, seen: set[int]) -> Iterator[Schema]:
    if node is False:
        yield {"not": {}}
    elif isinstance(node, dict) and id(node) not in seen:
        seen.add(id(node))
        yield (node := document.own(node))
        if isinstance(node.get("$ref"), str):
            yield from _parts(document, document.resolve(node["$ref"]), seen)
        for child in sequence(node, "allOf"):
            yield from _parts(document, child, seen)
