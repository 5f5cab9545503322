"""Between the executor's results and Strands' own."""

from __future__ import annotations

import mimetypes
from hashlib import sha256
from typing import Any, get_args

from strands.middleware import ToolResultEvent
from strands.types.media import DocumentFormat
from strands.types.tools import ToolUse
from toolhaft import File, Image, ToolResult
from toolhaft.execution import Reading

_FOR_THE_MODEL = ("toolUseId", "status", "content")


def tool_result(result: ToolResult, tool_use: ToolUse) -> Any:
    """The executor's result as Strands' `ToolResult`."""
    content: list[Any] = [{"text": result.text}]
    if result.parts:
        content += filter(None, (_block(part, tool_use) for part in result.parts))
    return {"toolUseId": tool_use["toolUseId"], "status": "success" if result.ok else "error", "content": content}


def reading(event: ToolResultEvent) -> Reading:
    """What the model reads of a native result. The rest, such as MCP's `structuredContent`, is its artifact."""
    result: Any = event.tool_result
    values = [_value(block) for block in result.get("content", ())]
    if result.get("status") == "error":
        return Reading("\n".join(map(str, values)), failed=True)
    artifact = {key: value for key, value in result.items() if key not in _FOR_THE_MODEL}
    if all(isinstance(each, str) for each in values):
        return Reading(Reading.data_in("\n".join(values)), artifact or None)
    return Reading(values[0] if len(values) == 1 else values, artifact or None)


def _value(block: dict[str, Any]) -> Any:
    match block:
        case {"text": value} | {"json": value}:
            return value
        case {"image": {"format": form, "source": {"bytes": bytes(data)}}}:
            return Image(data, f"image/{form}")
        case {"document": {"source": {"bytes": bytes(data)}} as document}:
            name = f"{document.get('name', 'file')}.{document.get('format', 'bin')}"
            return File(data, mimetypes.guess_type(name)[0] or "application/octet-stream", name)
    return block


def _block(part: File, tool_use: ToolUse) -> dict[str, Any] | None:
    """The native block, or None for a media type that is left to its placeholder."""
    if not part.widely_accepted:
        return None
    kind, _, form = part.media_type.partition("/")
    if kind == "image":
        return {"image": {"format": form, "source": {"bytes": part.data}}}
    return _document(part, form, tool_use)


def other_documents(result: ToolResult, tool_use: ToolUse) -> list[dict[str, Any]]:
    """Blocks for the files that only some providers take. A native tool that gave one has such a provider."""
    forms = ((part, (part.name or "").rpartition(".")[2]) for part in result.parts if not part.widely_accepted)
    return [_document(part, form, tool_use) for part, form in forms if form in get_args(DocumentFormat)]


def _document(part: File, form: str, tool_use: ToolUse) -> dict[str, Any]:
    # Bedrock wants each document's name to be unique, and free of punctuation.
    name = "file-" + sha256(tool_use["toolUseId"].encode() + part.data).hexdigest()[:12]
    return {"document": {"format": form, "name": name, "source": {"bytes": part.data}}}
