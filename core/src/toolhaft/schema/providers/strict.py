"""OpenAI's strict form of a schema, in which every property is required and null means "left out"."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from toolhaft.schema.json_schema.document import Document, Node, Schema, definition_name, mapping, sequence
from toolhaft.schema.json_schema.keywords import distinct, is_number, modern_bounds
from toolhaft.schema.json_schema.merge import ANNOTATIONS, merged
from toolhaft.schema.json_schema.shape import ALL_TYPES, Shape, declared_choices, declared_types, type_keyword, type_of
from toolhaft.schema.providers import rules

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems")
# The provider does not enforce these, so the model reads them in the description. Validation still applies.
_TOLD = ("default", "format", "pattern", "minLength", "maxLength", "uniqueItems")
_IMPOSSIBLE = frozenset(
    ["allOf", "not", "if", "dependencies", "dependentRequired", "dependentSchemas", "patternProperties"]
) | {"propertyNames", "minProperties", "maxProperties", "contains", "prefixItems", "unevaluatedItems"}


class _NotStrict(Exception):
    pass


def strict_schema(schema: Mapping[str, Any]) -> Schema | None:
    """The strict form of `schema`, or None if that would lose meaning or pass OpenAI's limits."""
    try:
        return _Strict(Document(dict(schema))).build()
    except (_NotStrict, RecursionError):
        return None


def _need(condition: object) -> None:
    if not condition:
        raise _NotStrict


class _Strict:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.shape = Shape.of(document)
        self.names: dict[int, str] = {}
        self.definitions: Schema = {}
        self.properties = self.characters = self.choices = 0

    def build(self) -> Schema:
        root = {**merged(self.document, self.document.root), "type": "object"}
        _need(not {"anyOf", "oneOf", "enum", "const"} & root.keys())
        root.pop("nullable", None)
        result = self.convert(root, 0)
        return {**result, "$defs": self.definitions} if self.definitions else result

    def convert(self, node: Node, depth: int) -> Schema:
        _need(isinstance(node, dict))
        node = self.document.own(node)
        if isinstance(node.get("$ref"), str) and node.keys() <= ANNOTATIONS | {"$ref", "nullable"}:
            result = self.reference(node["$ref"], depth)
        else:
            node = merged(self.document, node)
            _need(not _IMPOSSIBLE & node.keys())
            result = self.union(node, depth) if "anyOf" in node or "oneOf" in node else self.plain(node, depth)
        if node.get("nullable") is True:
            result = _or_null(result)
        told = [
            f"{keyword}: {to_json(node[keyword], fallback=str).decode()}"
            for keyword in _TOLD
            if node.get(keyword) is not None and keyword not in result
        ]
        if text := f"{node.get('description') or ''} {'(' + ', '.join(told) + ')' if told else ''}".strip():
            # A reference may have nothing beside it.
            result = {**({"anyOf": [result]} if "$ref" in result else result), "description": text}
        return result

    def reference(self, ref: str, depth: int) -> Schema:
        target = self.document.resolve(ref)
        if id(target) not in self.names:
            name = self.names[id(target)] = definition_name(ref, self.definitions)
            self.definitions[name] = None
            self.count(0, [name])
            self.definitions[name] = self.convert(target, depth)
        return {"$ref": f"#/$defs/{self.names[id(target)]}"}

    def union(self, node: Schema, depth: int) -> Schema:
        _need(not ("anyOf" in node and "oneOf" in node))
        _need(not {"properties", "required", "items", "enum", "const", "additionalProperties"} & node.keys())
        branches = sequence(node, "anyOf") or sequence(node, "oneOf")
        shared = {keyword: node[keyword] for keyword in ("type", *_BOUNDS) if keyword in node}
        _need(branches)
        return {"anyOf": [self.convert({"allOf": [each, shared]} if shared else each, depth) for each in branches]}

    def plain(self, node: Schema, depth: int) -> Schema:
        types = declared_types(node)
        choices = declared_choices(node)
        result: Schema = {}
        if choices is not None:
            choices = [choice for choice in distinct(choices) if type_of(choice) in types]
            types = frozenset(map(type_of, choices))
            _need(types and not types & {"array", "object"})
            texts = [choice for choice in choices if isinstance(choice, str)]
            _need(len(choices) <= rules.STRICT_LONG_ENUM or sum(map(len, texts)) <= rules.STRICT_LONG_ENUM_CHARACTERS)
            self.choices += len(choices)
            self.count(0, texts)
            result["enum"] = choices
        elif types == ALL_TYPES:
            _need("properties" in node)
            types = frozenset(["object"])
        result = {**type_keyword(types), **result}
        result.update({key: bound for key, bound in modern_bounds(node).items() if key in _BOUNDS and is_number(bound)})
        if "string" in types:
            if node.get("format") in rules.STRICT_FORMATS:
                result["format"] = node["format"]
            if isinstance(node.get("pattern"), str) and not rules.STRICT_REFUSED_IN_PATTERNS.search(node["pattern"]):
                result["pattern"] = node["pattern"]
        if "array" in types:
            _need(depth < rules.STRICT_MAX_NESTING)
            result["items"] = self.convert(node.get("items"), depth + 1)
        if "object" in types:
            result.update(self.members(node, depth))
        return result

    def members(self, node: Schema, depth: int) -> Schema:
        properties, required = mapping(node, "properties"), sequence(node, "required")
        others = node.get("additionalProperties", node.get("unevaluatedProperties"))
        # An object that lists no properties is a free-form one, unless it is a tool that takes none.
        _need(others is False or (others is None and (properties or (depth == 0 and "properties" in node))))
        _need(depth < rules.STRICT_MAX_NESTING and properties.keys() >= set(required))
        self.count(len(properties), list(properties))
        converted = {}
        for name, child in properties.items():
            converted[name] = self.convert(child, depth + 1)
            if name in required:
                continue
            if "null" in self.shape.at([child]).types:
                _need(merged(self.document, child).get("default", ...) is None)
            else:
                converted[name] = _or_null(converted[name])
        return {"properties": converted, "required": list(converted), "additionalProperties": False}

    def count(self, properties: int, texts: list[str]) -> None:
        _need(not any(map(rules.STRICT_REFUSED_IN_LITERALS.search, texts)))
        self.properties += properties
        self.characters += sum(map(len, texts))
        _need(self.properties <= rules.STRICT_MAX_PROPERTIES and self.characters <= rules.STRICT_MAX_CHARACTERS)
        _need(self.choices <= rules.STRICT_MAX_CHOICES)


def _or_null(schema: Schema) -> Schema:
    inner = {keyword: value for keyword, value in schema.items() if keyword != "description"}
    described = {"description": schema["description"]} if "description" in schema else {}
    return {"anyOf": [*inner.get("anyOf", [inner]), {"type": "null"}], **described}
