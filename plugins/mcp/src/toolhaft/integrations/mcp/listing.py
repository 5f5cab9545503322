"""Reads one entry of a server's list of tools, which is often looser than the protocol allows."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from pydantic_core import from_json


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
    schema = dict(schema) if isinstance(schema, dict) else {}
    for keyword, kind in (("properties", dict), ("required", list)):
        if not isinstance(schema.get(keyword, kind()), kind):  # Go writes an empty one as null, and PHP as []
            del schema[keyword]
    if "object" in str(schema.get("type") or "object").lower():
        schema["type"] = "object"
    return schema
