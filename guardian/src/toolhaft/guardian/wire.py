"""What the SDK and the proxy agree on: endpoints, headers, and how providers write a tool."""

import ipaddress
from collections.abc import Iterator, Mapping
from typing import Any

from toolhaft.errors import ToolhaftError
from toolhaft.guardian.canonical import Json, plain
from toolhaft.guardian.credentials import redacted
from toolhaft.schema import SchemaArguments

DEFAULT_PORT = 8788
DEFAULT_MAX_BODY = 32 << 20
UPSTREAM_TIMEOUT = 3600
"""Seconds for which a provider may send nothing. An answer that is not streamed can take most of an hour."""
API_HOSTS = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}
ENDPOINTS = {
    "/v1/chat/completions": "openai",
    "/v1/responses": "openai",
    "/v1/responses/input_tokens": "openai",
    "/v1/embeddings": "openai",
    "/v1/messages": "anthropic",
    "/v1/messages/count_tokens": "anthropic",
}
REGISTER_PATH = "/guardian/v1/definitions"

DEFINITION_HEADER = "guardian-definition"
LOCAL_HEADER = "guardian-local"
"""The client was aimed at a server on its own machine, so the call must not go on to a cloud provider."""
REFUSAL_HEADER = "guardian-refusal"

_TOOL_CHANGES = ("tool_addition", "tool_removal", "additional_tools")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_tool(tool: Mapping[str, Any]) -> Json | None:
    """A function tool in any provider's form as a definition records it; None for a provider's own tool."""
    kind = tool.get("type")
    if kind not in (None, "function", "custom"):
        return None
    fields = dict(tool)
    if isinstance(fields.get(kind or "function"), Mapping):
        fields.update(fields.pop(kind or "function"))
    if kind != "custom":
        fields.pop("type", None)
    schema = fields.pop("input_schema" if "input_schema" in fields else "parameters", None)
    return {
        "name": fields.pop("name", None),
        "description": fields.pop("description", None) or "",
        "parameters": plain(schema or {}),
        "settings": plain(fields),
    }


def is_sent_as(recorded: Json, sent: Json) -> bool:
    """Whether a tool's arguments were sent as recorded, or as Toolhaft respells them so that providers accept them."""
    if _loose(sent) == _loose(recorded):
        return True
    try:
        return bool(_loose(sent) == _loose(SchemaArguments("tool", recorded, check=False).portable_schema))
    except ToolhaftError:
        return False


def _loose(schema: Any, are_names: bool = False) -> Any:
    """A schema without what strict mode rewrites."""
    if isinstance(schema, list):
        return [_loose(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _loose(value, not are_names and key in ("properties", "$defs"))
        for key, value in schema.items()
        if are_names or key not in ("required", "additionalProperties")
    }


def read_builtin(tool: Mapping[str, Any]) -> Json:
    """A provider's own tool as a definition records it."""
    record: Json = plain(redacted(dict(tool)))
    return record


def tool_changes(content: object) -> Iterator[Json]:
    """The blocks of a message's content that add or remove tools in mid-conversation."""
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict) and block.get("type") == "non_standard":
            block = block.get("value")
        if isinstance(block, dict) and block.get("type") in _TOOL_CHANGES:
            yield block


def tools_added(change: Json) -> list[Any]:
    """The tools that such a block defines."""
    if change["type"] == "additional_tools":
        return list(change.get("tools") or ())
    tool = change.get("tool")
    return [tool["definition"]] if isinstance(tool, dict) and "definition" in tool else []
