"""A tool's definition as each provider's API takes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, get_args

from pydantic_core import to_json

from toolhaft.errors import ConfigError
from toolhaft.schema.json_schema.document import Document, Schema, item_schemas, mapping, sequence, walk
from toolhaft.schema.json_schema.inline import inline_refs
from toolhaft.schema.json_schema.merge import merged
from toolhaft.schema.json_schema.shape import Shape
from toolhaft.schema.providers.strict import strict_schema

Dialect = Literal["openai_chat", "openai_responses", "anthropic", "gemini"]

_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "enum", "const")


def tool_definition(
    name: str, description: str, schema: Mapping[str, Any], dialect: str, *, strict: bool = True
) -> dict[str, Any]:
    """One entry of a request's tool list; for Gemini, one of its `functionDeclarations`.

    `strict` applies to OpenAI, and only where `strict_schema` gives a schema.
    """
    if dialect not in get_args(Dialect):
        raise ConfigError(f"unknown dialect {dialect!r}; use one of {', '.join(get_args(Dialect))}")
    named = {"name": name, "description": description}
    if dialect == "anthropic":
        return {**named, "input_schema": _portable(schema)}
    if dialect == "gemini":
        return {**named, "parametersJsonSchema": _for_gemini(schema)}
    exact = strict_schema(schema) if strict else None
    # Always said outright, since the Responses API takes silence for strict.
    function = {**named, "parameters": exact or _portable(schema), "strict": exact is not None}
    return {"type": "function", **({"function": function} if dialect == "openai_chat" else function)}


def _portable(schema: Mapping[str, Any]) -> Schema:
    """The schema in draft 2020-12, with a plain object at the top, where providers refuse a union."""
    document = Document(dict(schema))
    root = merged(document, document.root)
    properties = dict(mapping(root, "properties"))
    if rules := {keyword: root.pop(keyword) for keyword in _NOT_AT_THE_TOP if keyword in root}:
        shape = Shape.of(document)
        for name in shape.names:
            if name not in properties:
                nodes = shape.child(name).nodes
                properties[name] = nodes[0] if len(nodes) == 1 else {"anyOf": nodes} if nodes else False
        root.pop("unevaluatedProperties", None)
        branches = sequence(rules, "anyOf") + sequence(rules, "oneOf")
        sets = [sorted(shape.at([branch]).required) for branch in branches]
        if sets and all(sets):
            hint = f"Give one of these sets of arguments: {to_json(sets).decode()}"
            root["description"] = f"{root.get('description', '')} {hint}".strip()
    root.pop("nullable", None)
    return document.bundle({**root, "type": "object", "properties": properties}, _modern)


def _modern(node: Schema) -> Schema:
    """One schema object without the spellings of OpenAPI 3.0 and older drafts."""
    node = dict(node)
    if node.pop("nullable", None) is True:
        notes: Schema = {keyword: node.pop(keyword) for keyword in ("description", "default") if keyword in node}
        return {"anyOf": [node, {"type": "null"}], **notes}
    for plain, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and plain in node:
            node[exclusive] = node.pop(plain)
    if isinstance(node.get("items"), list):
        node["prefixItems"], rest = item_schemas(node)
        node["items"] = {} if rest is None else rest
        node.pop("additionalItems", None)
    if "array" in (node.get("type"), *sequence(node, "type")) and "unevaluatedItems" not in node:
        # OpenAI and Gemini refuse an array that has no `items`.
        node.setdefault("items", {})
    return node


def _for_gemini(schema: Mapping[str, Any]) -> Schema:
    """Gemini limits cycles and what may stand beside a `$ref`, and it has `enum` but no `const`."""
    result = inline_refs(_portable(schema))
    for node in walk(result):
        node.update(_modern(node))
        if "const" in node:
            node["enum"] = [node.pop("const")]
    return result
