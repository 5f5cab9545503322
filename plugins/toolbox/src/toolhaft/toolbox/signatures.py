"""A tool as a function: one short line for a search result, and a stub for a script's type checker."""

from __future__ import annotations

import builtins
import json
import keyword
import re
from typing import Any

from toolhaft import ToolRegistry, ToolSpec

_LINE_CHARS = 400
_SUMMARY_CHARS = 160
_MAX_CHOICES = 6
_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_CONTAINERS = {"array": "list[Any]", "object": "dict[str, Any]"}


def function_names(registry: ToolRegistry) -> dict[str, ToolSpec]:
    """Each tool under its own name if that can name a Python function, and else under the nearest that can."""
    names = {spec.name: spec for spec in registry if _is_free(spec.name)}
    for spec in registry:
        if spec.name not in names:
            name = re.sub(r"^(?![A-Za-z])_?", "tool_", spec.name.replace("-", "_"))
            while name in names or not _is_free(name):
                name += "_"
            names[name] = spec
    return names


def _is_free(name: str) -> bool:
    # The type checker does not see a stub whose name starts with an underscore.
    return name.isidentifier() and name[0] != "_" and not keyword.iskeyword(name) and not hasattr(builtins, name)


def summary(spec: ToolSpec) -> str:
    first = " ".join(spec.description.partition("\n\n")[0].split())
    return first if len(first) <= _SUMMARY_CHARS else f"{first[:_SUMMARY_CHARS]}…"


def signature(name: str, spec: ToolSpec) -> str:
    """The name and the arguments, with as much of their shape as fits a line. Required ones are never left out."""
    schema = spec.portable_schema
    for depth in (2, 1, 0):
        if len(fields := _fields(schema, schema, depth)) <= _LINE_CHARS:
            break
    return f"{name}({fields})"


def _fields(schema: dict[str, Any], root: dict[str, Any], depth: int) -> str:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    shown = [f"{name}: {_shape(properties[name], root, depth)}" for name in properties if name in required]
    for name in (name for name in properties if name not in required):
        if sum(map(len, shown)) > _LINE_CHARS / 2:
            return ", ".join([*shown, "…"])
        shown.append(f"{name}?: {_shape(properties[name], root, min(depth, 1) if len(properties) > 6 else depth)}")
    return ", ".join(shown)


def _shape(schema: Any, root: dict[str, Any], depth: int) -> str:
    shapes = []
    for each in _alternatives(schema, root):
        choices = [each["const"]] if "const" in each else each.get("enum", ())
        if 0 < len(choices) <= _MAX_CHOICES:
            shapes += [json.dumps(choice, ensure_ascii=False) for choice in choices]
        elif each.get("type") == "array":
            shapes.append(f"list[{_shape(each.get('items'), root, depth - 1)}]" if depth >= 0 else "list")
        elif each.get("type") == "object":
            shapes.append(f"{{{_fields(each, root, depth - 1)}}}" if depth > 0 and each.get("properties") else "dict")
        elif each.get("type") != "null":
            shapes.append(_TYPES.get(each.get("type", ""), "any"))
    return "|".join(dict.fromkeys(shapes)) or "None"


def stub(name: str, spec: ToolSpec) -> str:
    """An async function that takes keywords. It is never stricter than the tool, which checks the rest itself."""
    schema = spec.portable_schema
    properties, required = schema.get("properties", {}), schema.get("required", ())
    plain = [key for key in properties if key.isidentifier() and not keyword.iskeyword(key)]
    parameters = [
        f"{key}: {_annotation(properties[key], schema)}{'' if key in required else ' | None = ...'}" for key in plain
    ]
    parameters = ["*", *parameters] if parameters else []
    if (
        len(plain) < len(properties)
        or schema.get("additionalProperties", not properties)
        or "patternProperties" in schema
    ):
        parameters.append("**other_arguments_: Any")
    return f"async def {name}({', '.join(parameters)}) -> Any: ..."


def _annotation(schema: Any, root: dict[str, Any]) -> str:
    kinds = [(_TYPES | _CONTAINERS).get(each.get("type", ""), "Any") for each in _alternatives(schema, root)]
    return " | ".join(dict.fromkeys(kinds)).replace("list[Any]", "list[Any] | tuple[Any, ...]")


def _alternatives(schema: Any, root: dict[str, Any], hops: int = 8) -> list[dict[str, Any]]:
    """The schemas that a value may fit, each with one type at most."""
    if not isinstance(schema, dict) or not hops:
        return [{}]
    if reference := schema.get("$ref"):
        return _alternatives(root.get("$defs", {}).get(reference.removeprefix("#/$defs/")), root, hops - 1)
    if isinstance(kinds := schema.get("type"), list):
        return [schema | {"type": kind} for kind in kinds]
    if kinds is None and (members := schema.get("anyOf") or schema.get("oneOf")):
        return [each for member in members for each in _alternatives(member, root, hops - 2 if hops > 1 else 0)]
    return [schema]
