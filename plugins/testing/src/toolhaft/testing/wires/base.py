"""What the wires share."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol, TypeAlias

from pydantic_core import from_json

from toolhaft.testing.request import Attachment, Message, ModelRequest, OfferedTool
from toolhaft.testing.rules import Refusal
from toolhaft.testing.script import Reply, ToolUse

Json: TypeAlias = dict[str, Any]


class Wire(Protocol):
    def messages(self, body: Json) -> list[Message]: ...

    def tools(self, body: Json) -> list[OfferedTool]: ...

    def whole(self, reply: Reply, request: ModelRequest) -> Json:
        """The reply as one response body."""

    def events(self, whole: Json, reply: Reply, request: ModelRequest) -> Iterator[str]:
        """The same body as server-sent events."""


def read_message(role: str, content: str | list[Json] | None, call_id: str | None = None) -> Message:
    message = Message("system" if role == "developer" else role, call_id=call_id)
    if not isinstance(content, str | list | None):
        raise Refusal(f"the content of a {role} message must be text or a list of parts")
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    message.text = "\n".join(part["text"] for part in parts if part["type"].endswith("text"))
    message.attachments = [found for part in parts if (found := _attachment(part))]
    return message


def _attachment(part: Json) -> Attachment | None:
    match part:
        case {"type": "image_url", "image_url": {"url": url}} | {"type": "input_image", "image_url": url}:
            return _from_url("image", url)
        case {"type": "file", "file": {"file_data": url}} | {"type": "input_file", "file_data": url}:
            return _from_url("file", url)
        case {"type": "image" | "document" as kind, "source": source}:
            data = source.get("data") or source.get("url", "")
            return Attachment("image" if kind == "image" else "file", source.get("media_type", ""), data)
    return None


def _from_url(kind: str, url: str) -> Attachment:
    head, inline, data = url.partition(";base64,")
    return Attachment(kind, head.removeprefix("data:"), data) if inline else Attachment(kind, "", url)


def read_tool(tool: Json, schema_key: str = "parameters") -> OfferedTool:
    description, schema = tool.get("description") or "", tool.get(schema_key) or {}
    return OfferedTool(tool["name"], description, schema, bool(tool.get("strict")))


def as_object(call: ToolUse, stopped: bool) -> Any:
    """For a wire that sends arguments as an object. In a reply that was stopped, it holds the complete values."""
    with suppress(ValueError):
        if isinstance(parsed := from_json(call.arguments_text or "{}", allow_partial=stopped), dict):
            return parsed
    return call.arguments_text


def with_id(key: str, call_id: str | None) -> Json:
    return {} if call_id is None else {key: call_id}


def event(data: Json) -> str:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def halves(text: str) -> list[str]:
    """Streamed text comes in two pieces, so that a client has to join them."""
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def count_input(request: ModelRequest) -> int:
    """Usage figures count four characters as a token."""
    return sum(count_output(Reply(message.text, message.calls)) for message in request.messages)


def count_output(reply: Reply) -> int:
    return 1 + (len(reply.text) + sum(len(call.arguments_text) for call in reply.calls)) // 4
