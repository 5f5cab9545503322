"""Reads one entry of a server's list of tools, which is often looser than the protocol allows."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

_TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_NESTING = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_KINDS = {**dict.fromkeys(_MAPS, dict), "required": list}


def hints_of(tool: dict[str, Any]) -> dict[str, Any]:
    """Its annotations, less any of the wrong type: the text "false" must not pass for true."""
    given = tool.get("annotations")
    pairs = given.items() if isinstance(given, dict) else ()
    return {
        name: value
        for name, value in pairs
        if isinstance(value, bool if name.endswith("Hint") else str if name == "title" else object)
    }


def is_read_only(tool: dict[str, Any]) -> bool:
    return bool(hints_of(tool).get("readOnlyHint"))


def needs_tasks(tool: dict[str, Any]) -> bool:
    execution = tool.get("execution")
    return isinstance(execution, dict) and execution.get("taskSupport") == "required"


def description_of(tool: dict[str, Any]) -> str:
    return next((tool[key] for key in ("description", "title") if tool.get(key) and isinstance(tool[key], str)), "")


def schema_of(tool: dict[str, Any]) -> dict[str, Any]:
    """Its `inputSchema` as the schema of an object. Where it says nothing, any arguments pass."""
    schema = tool.get("inputSchema")
    if isinstance(schema, str):
        with suppress(ValueError):
            schema = from_json(schema)
    mended: dict[str, Any] = _mended(schema) if isinstance(schema, dict) else {}
    if "object" in str(mended.get("type") or "object").lower():
        mended["type"] = "object"
    return mended


def _mended(node: Any) -> Any:
    """A copy of a schema, or of a list of them, without the keywords that say nothing as they are written."""
    if not isinstance(node, dict):
        return [_mended(each) for each in node] if isinstance(node, list) else node
    mended: dict[str, Any] = {}
    for keyword, value in node.items():
        # Go writes an empty value as null, and PHP an empty object as [].
        if not isinstance(value, _KINDS.get(keyword, object)) or (
            value is None and keyword not in ("const", "default")
        ):
            continue
        if keyword in _MAPS and isinstance(value, dict):
            mended[keyword] = {name: _mended(each) for name, each in value.items()}
        elif keyword != "type" or not isinstance(value, str):
            mended[keyword] = _mended(value) if keyword in _NESTING else value
        elif value.lower() in _TYPES:  # not "any"
            mended[keyword] = value.lower()
    return mended
