"""A tool's definition as each provider's API takes it."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from pydantic_core import to_json

from toolhaft.errors import ConfigError
from toolhaft.schema.json_schema.document import Document, Schema, item_schemas, mapping, sequence, walk
from toolhaft.schema.json_schema.inline import inline_refs
from toolhaft.schema.json_schema.keywords import distinct, modern_bounds
from toolhaft.schema.json_schema.merge import merged
from toolhaft.schema.json_schema.shape import Shape
from toolhaft.schema.json_schema.wellformed import is_wellformed
from toolhaft.schema.providers.names import portable_name, respellings
from toolhaft.schema.providers.rules import MAX_TOOLS
from toolhaft.schema.providers.strict import strict_schema

Dialect = Literal["openai_chat", "openai_responses", "anthropic", "gemini"]
"""The name of a provider's API, each of which wants tools in a form of its own."""

_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "enum", "const")
# These would speak of arguments by their original names.
_NAMING = ("if", "then", "else", "dependencies", "dependentRequired", "dependentSchemas", "propertyNames", "examples")


def tool_definition(
    name: str, description: str, schema: Mapping[str, Any], dialect: str, *, strict: bool = True
) -> dict[str, Any]:
    """One entry of a request's tool list; for Gemini, one of its `functionDeclarations`.

    Names that a provider would refuse are respelled. `strict` applies to OpenAI,
    and only where `strict_schema` gives a schema.
    """
    if dialect not in get_args(Dialect):
        raise ConfigError(f"unknown dialect {dialect!r}; use one of {', '.join(get_args(Dialect))}")
    named = {"name": portable_name(name), "description": description}
    names = respellings(Shape.of(Document(dict(schema))).names)
    if dialect == "anthropic":
        return {**named, "input_schema": portable(schema, names)}
    if dialect == "gemini":
        return {**named, "parametersJsonSchema": _for_gemini(portable(schema, names))}
    exact = strict_schema(schema) if strict else None
    parameters = _renamed(exact, names) if exact else portable(schema, names)
    # Always said outright, since the Responses API takes silence for strict.
    function = {**named, "parameters": parameters, "strict": bool(exact)}
    return {"type": "function", **({"function": function} if dialect == "openai_chat" else function)}


def check_tool_count(count: int, dialect: str) -> None:
    """Raise `ConfigError` if one request in `dialect` cannot offer `count` tools."""
    if count > MAX_TOOLS.get(dialect, count):
        raise ConfigError(
            f"{count} tools are too many for {dialect}, which takes {MAX_TOOLS[dialect]}. Offer fewer with "
            "registry.filter(...), let the model search them with toolhaft.toolbox.toolbox(registry), or use "
            "GenericOpenAPIToolkit for an OpenAPI document"
        )


def portable(schema: Mapping[str, Any], names: Mapping[str, str]) -> Schema:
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
        sets = [sorted(names.get(name, name) for name in shape.at([branch]).required) for branch in branches]
        if sets and all(sets):
            hint = f"Give one of these sets of arguments: {to_json(sets).decode()}"
            root["description"] = f"{root.get('description', '')} {hint}".strip()
    root.pop("nullable", None)
    return _renamed(document.bundle({**root, "type": "object", "properties": properties}, _modern), names)


def _renamed(schema: Schema, names: Mapping[str, str]) -> Schema:
    if names:
        schema = {keyword: value for keyword, value in schema.items() if keyword not in _NAMING}
        schema["properties"] = {names.get(name, name): child for name, child in schema["properties"].items()}
        if "required" in schema:
            schema["required"] = [names.get(name, name) for name in schema["required"]]
    return schema


def _modern(node: Schema) -> Schema:
    """One schema object without the spellings of OpenAPI 3.0 and older drafts, or what is malformed."""
    node = {
        keyword: distinct(value) if keyword in ("enum", "required", "type") and isinstance(value, list) else value
        for keyword, value in modern_bounds(node).items()
        if is_wellformed(keyword, value)
    }
    if node.pop("nullable", None) is True:
        notes: Schema = {keyword: node.pop(keyword) for keyword in ("description", "default") if keyword in node}
        return {"anyOf": [node, {"type": "null"}], **notes}
    if isinstance(node.get("items"), list):
        node["prefixItems"], rest = item_schemas(node)
        node["items"] = {} if rest is None else rest
        node.pop("additionalItems", None)
    if "array" in (node.get("type"), *sequence(node, "type")) and node.get("items") in (None, True):
        node["items"] = {}  # OpenAI and Gemini refuse an array that has none
    return node


def _for_gemini(schema: Schema) -> Schema:
    """Gemini limits cycles and what may stand beside a `$ref`, and it has `enum` but no `const`."""
    result = inline_refs(schema)
    for node in walk(result):
        node.update(_modern(node))
        if "const" in node:
            node["enum"] = [node.pop("const")]
    return result
