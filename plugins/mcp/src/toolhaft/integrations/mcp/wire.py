"""Tools and results, to and from MCP's own forms."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from pydantic_core import from_json

from mcp import types
from toolhaft import File, Image, ToolError, ToolOutput, ToolResult, ToolSpec

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def definition_of(spec: ToolSpec) -> types.Tool:
    """The entry for `spec` in a list of tools."""
    # Clients refuse the whole list if one root is not an object, or one property's schema is a bare boolean.
    properties: dict[str, Any] = {
        name: {} if each is True else {"not": {}} if each is False else each
        for name, each in spec.schema.get("properties", {}).items()
    }
    hints = {"idempotentHint": True} if spec.idempotent else {}
    if str(spec.metadata.get("method")).upper() in _SAFE_METHODS:
        hints["readOnlyHint"] = True
    if "read_only" in spec.metadata:
        hints["readOnlyHint"] = spec.metadata["read_only"]
    hints |= spec.metadata.get("annotations", {})
    schema = {**spec.schema, "type": "object", "properties": properties}
    return types.Tool.model_validate(
        {"name": spec.name, "description": spec.description, "inputSchema": schema, "annotations": hints or None}
    )


def content_of(text: str, parts: Iterable[File] = ()) -> list[dict[str, Any]]:
    """Content blocks, as JSON values."""
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for index, part in enumerate(parts):
        if (kind := part.media_type.partition("/")[0]) in ("image", "audio"):
            blocks.append({"type": kind, "data": part.base64, "mimeType": part.media_type})
        else:
            uri = f"toolhaft://result/{index}/{quote(part.name or '', safe='', errors='replace')}"
            blocks.append(
                {"type": "resource", "resource": {"uri": uri, "mimeType": part.media_type, "blob": part.base64}}
            )
    return blocks


def answer_of(result: ToolResult) -> dict[str, Any]:
    """The answer to `tools/call`. The artifact stays with the host."""
    answer = {"content": content_of(result.text, result.parts), "isError": not result.ok, "resultType": "complete"}
    # Some clients show the model only the structured form, so there is none when the text was cut or has a note.
    if result.ok and not isinstance(result.value, str) and result.text.startswith("{"):
        with suppress(ValueError):
            answer["structuredContent"] = from_json(result.text)
    return answer


def value_of(answer: dict[str, Any]) -> ToolOutput:
    """What an imported tool returns. Its structured content is also the artifact."""
    items, structured = [_item(block) for block in answer["content"]], answer.get("structuredContent")
    texts = [item for item in items if isinstance(item, str)]
    text = "\n".join(texts)
    if answer.get("isError"):
        raise ToolError(text or "The tool failed, and its server gave no reason.")
    if len(texts) < len(items):
        return ToolOutput(items[0] if len(items) == 1 else items, structured)
    with suppress(ValueError):
        if structured is not None and (not text or from_json(text) == structured):
            return ToolOutput(structured, structured)
    return ToolOutput(text, structured)


def _item(block: dict[str, Any]) -> str | File:
    block = block.get("resource", block)
    if "text" in block:
        return str(block["text"])
    if "data" in block:
        return _file(block["data"], block["mimeType"], None)
    if "blob" in block:
        return _file(block["blob"], block.get("mimeType"), unquote(block["uri"].rpartition("/")[2]) or None)
    return f"[link: {block['name']}, {block['uri']}] {block.get('description') or ''}".rstrip()


def _file(encoded: str, media_type: str | None, name: str | None) -> File:
    media_type = media_type or "application/octet-stream"
    return (Image if media_type.startswith("image/") else File)(base64.b64decode(encoded), media_type, name)
