"""Tools and results, to and from MCP's own forms."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from email.message import Message
from mimetypes import guess_type
from typing import Any
from urllib.parse import quote, unquote

from pydantic_core import from_json

from mcp import types
from toolhaft import File, Image, ToolError, ToolOutput, ToolResult, ToolSpec

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_TEXTUAL = re.compile(r"text/.+|application/(.+\+|x-)?(json|ndjson|xml|yaml|toml|javascript|sql)")


def definition_of(spec: ToolSpec) -> types.Tool:
    """The entry for `spec` in a list of tools."""
    # Clients refuse the whole list if one root is not an object, or one property's schema is a bare boolean.
    properties: dict[str, Any] = {
        name: {} if each is True else {"not": {}} if each is False else each
        for name, each in spec.portable_schema.get("properties", {}).items()
    }
    hints = {"idempotentHint": True} if spec.idempotent else {}
    if str(spec.metadata.get("method")).upper() in _SAFE_METHODS:
        hints["readOnlyHint"] = True
    if "read_only" in spec.metadata:
        hints["readOnlyHint"] = spec.metadata["read_only"]
    hints |= spec.metadata.get("annotations", {})
    schema = {**spec.portable_schema, "type": "object", "properties": properties}
    return types.Tool.model_validate(
        {
            "name": spec.portable_name,
            "description": spec.description,
            "inputSchema": schema,
            "annotations": hints or None,
        }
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
    blocks, structured = answer.get("content") or [], answer.get("structuredContent")
    items = [_item(block) for block in (blocks if isinstance(blocks, list) else [blocks])]
    texts = [item for item in items if isinstance(item, str)]
    text = "\n".join(texts)
    unsaid = None if _says(texts, structured) else structured
    if answer.get("isError") not in (None, False, "false"):
        raise ToolError(with_details(text, unsaid) or "The tool failed, and its server gave no reason.")
    if len(texts) < len(items):
        parts = items if unsaid is None else [*items, unsaid]
        return ToolOutput(parts[0] if len(parts) == 1 else parts, structured)
    if structured is not None and (not text or _parsed(text) == structured):
        return ToolOutput(structured, structured)
    return ToolOutput(text if unsaid is None else {"text": text, "data": unsaid}, structured)


def with_details(message: str, details: Any) -> str:
    """An error's message, and then the JSON value that came with it."""
    return message if details in (None, "", {}) else f"{message}\n{json.dumps(details, ensure_ascii=False)}".lstrip()


def _says(texts: list[str], structured: Any) -> bool:
    """Whether the text holds all of `structured`. Servers put a value that is no object under one key."""
    values = [_parsed(text) for text in texts]
    if structured in (None, {}) or structured in values:
        return True
    wrapped = isinstance(structured, dict) and structured.keys() in ({"result"}, {"content"})
    return wrapped and next(iter(structured.values())) in (*texts, *values, texts, values)


def _parsed(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return text


def _item(block: Any) -> str | File:
    """A block that cannot be read as its type is shown as JSON: the call has run, and must not seem to have failed."""
    if isinstance(block, str):
        return block
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        inner = block.get("resource") or block
        if isinstance(inner.get("text"), str):
            return str(inner["text"])
        if inner.get("blob") is not None:
            name = unquote(inner.get("uri", "").rpartition("/")[2])
            return _decoded(base64.b64decode(inner["blob"]), inner.get("mimeType"), name or None)
        if block["type"] in ("image", "audio"):
            return _decoded(base64.b64decode(block["data"]), block.get("mimeType"), None)
        return f"[link: {block['name']}, {block['uri']}] {block.get('description') or ''}".rstrip()
    return json.dumps(block, ensure_ascii=False)


def _decoded(data: bytes, media_type: str | None, name: str | None) -> str | File:
    header = Message()
    header["content-type"] = media_type = media_type or guess_type(name or "")[0] or "application/octet-stream"
    if _TEXTUAL.fullmatch(header.get_content_type()):
        with suppress(UnicodeError, LookupError):
            return data.decode(header.get_content_charset("utf-8-sig"))
    return (Image if media_type.startswith("image/") else File)(data, media_type, name)
