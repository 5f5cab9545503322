"""The tool lists that providers refuse. It shares no code with the core, whose output it judges."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from toolhaft.testing.request import ModelRequest, OfferedTool

_MOST_TOOLS = {"openai_chat": 128, "gemini": 512}
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_GEMINI_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
_ANTHROPIC_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_UNIONS = ("oneOf", "anyOf", "allOf")
_NOT_STRICT = ("oneOf", "allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")
_STRICT_LIMITS = {"properties": 5000, "enum values": 1000, "levels of objects": 10}


def faults_in_tools(request: ModelRequest) -> Iterator[str]:
    """Why the provider of this wire would refuse the request's tools."""
    if len(request.tools) > _MOST_TOOLS.get(request.wire, len(request.tools)):
        yield f"there are {len(request.tools)} tools, and at most {_MOST_TOOLS[request.wire]} are allowed"
    pattern = _GEMINI_TOOL_NAME if request.wire == "gemini" else _TOOL_NAME
    named: set[str] = set()
    for tool in request.tools:
        if not pattern.fullmatch(tool.name):
            yield f"the tool name {tool.name!r} does not match {pattern.pattern}"
        if tool.name in named and not request.wire.startswith("openai"):
            yield f"two tools are named {tool.name!r}"
        named.add(tool.name)
        yield from (f"the schema of {tool.name!r} {fault}" for fault in _faults_in_schema(tool, request.wire))


def _faults_in_schema(tool: OfferedTool, wire: str) -> Iterator[str]:
    is_openai, is_anthropic = wire.startswith("openai"), wire in ("anthropic", "count_tokens")
    if (tool.schema or is_anthropic) and _types(tool.schema) != ["object"]:
        yield "is not of type object"
    for keyword in (*_UNIONS, *(("enum", "not") if is_openai else ())):
        if keyword in tool.schema:
            yield f"has {keyword} at the top"
    if is_anthropic:
        for name in tool.schema.get("properties", ()):
            if not _ANTHROPIC_ARGUMENT_NAME.fullmatch(name):
                yield f"has the argument {name!r}, which does not match {_ANTHROPIC_ARGUMENT_NAME.pattern}"
    for node, _ in _nodes(tool.schema):
        if "array" in _types(node) and "items" not in node and not is_anthropic:
            yield "has an array with no items"
        if len(values := node.get("enum", ())) != len({json.dumps(value, sort_keys=True) for value in values}):
            yield "repeats an enum value"
    if tool.strict and is_openai:
        yield from (f"is strict, and {fault}" for fault in _faults_in_strict(tool.schema))


def _faults_in_strict(schema: dict[str, Any]) -> Iterator[str]:
    nodes = list(_nodes(schema))
    for node, _ in nodes:
        yield from (f"has {keyword}" for keyword in _NOT_STRICT if keyword in node)
        if not node.keys() & {"type", "anyOf", "$ref", *_NOT_STRICT}:
            yield "has a part with no type"
        if "$ref" in node and len(node) > 1:
            yield "has keywords beside a $ref"
        if "object" in _types(node):
            if node.get("additionalProperties") is not False:
                yield "has an object whose additionalProperties is not false"
            if set(node.get("required", ())) != set(node.get("properties", ())):
                yield "has an object that does not require exactly its properties"
        literals = [*node.get("enum", ()), node.get("const")]
        if any(isinstance(value, str) and re.search(r'["\n]', value) for value in literals):
            yield "has an enum value with a quote or a line break"
    counts = {
        "properties": sum(len(node.get("properties", ())) for node, _ in nodes),
        "enum values": sum(len(node.get("enum", ())) for node, _ in nodes),
        "levels of objects": max(level + 1 if "properties" in node else 0 for node, level in nodes),
    }
    yield from (f"has more than {most} {what}" for what, most in _STRICT_LIMITS.items() if counts[what] > most)


def _types(node: dict[str, Any]) -> list[str]:
    """In lower case, since Gemini's own schemas use capitals."""
    declared = node.get("type", [])
    return [each.lower() for each in ([declared] if isinstance(declared, str) else declared)]


def _nodes(node: Any, level: int = 0) -> Iterator[tuple[dict[str, Any], int]]:
    """Each schema inside `node`, with the number of objects around it."""
    if not isinstance(node, dict):
        return
    yield node, level
    for child in node.get("properties", {}).values():
        yield from _nodes(child, level + 1)
    children = [node.get(keyword) for keyword in ("items", "additionalProperties", "not")]
    children += [child for keyword in (*_UNIONS, "prefixItems") for child in node.get(keyword, ())]
    children += [child for keyword in ("$defs", "definitions") for child in node.get(keyword, {}).values()]
    for child in children:
        yield from _nodes(child, level)
