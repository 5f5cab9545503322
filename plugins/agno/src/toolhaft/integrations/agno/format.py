"""Agno's messages, for history compression."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agno.models.message import Message as AgnoMessage
from toolhaft.compression import (
    Call,
    Message,
    MessageFormat,
    Role,
    as_result,
    drop_thinking,
    read_blocks,
    replace_text,
    sizes_of,
)

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "tool": "tool"}


class AgnoFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, AgnoMessage):
            raise TypeError(f"expected Agno's Message, got {type(message).__name__}")
        view = read_blocks(message.content, _ROLES.get(message.role, "assistant"))
        kinds = (message.images, message.audio, message.videos, message.files)
        if media := [each for kind in kinds for each in kind or ()]:
            sizes = sizes_of(*(each.content or (each.filepath and Path(each.filepath)) or each.url for each in media))
            view = view._replace(attachments=view.attachments + len(media), sizes=(*view.sizes, *sizes))
        if view.role == "tool":
            return as_result(view, message.tool_call_id)
        calls = [
            Call(call.get("id"), call["function"].get("name", ""), call["function"].get("arguments") or "")
            for call in message.tool_calls or ()
            if "function" in call
        ]
        # Agno keeps Claude's reply as it came, and sends that.
        stored, reasoning = message.provider_data or {}, message.reasoning_content or ""
        blocks = [block for block in stored.get("content_blocks") or () if block.get("type") != "tool_use"]
        view = view._replace(calls=calls, protected=view.protected or read_blocks(blocks).protected)
        if stored.get("signature") or message.redacted_reasoning_content or drop_thinking(blocks) != blocks:
            return view._replace(thinking=reasoning or view.thinking or "")
        return view._replace(opaque=view.opaque + reasoning)

    def without_thinking(self, message: Any) -> Any:
        stored = {key: value for key, value in (message.provider_data or {}).items() if key != "signature"}
        if "content_blocks" in stored:
            stored["content_blocks"] = drop_thinking(stored["content_blocks"])
        content = drop_thinking(message.content)
        if not (content or message.tool_calls or stored.get("content_blocks")):
            return None
        cleared = dict.fromkeys(("reasoning_content", "redacted_reasoning_content"))
        return message.model_copy(update={**cleared, "content": content, "provider_data": stored})

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        if (text := texts[0]) is None:
            return message
        # Agno would send its own compressed form in place of the content.
        return message.model_copy(update={"content": replace_text(message.content, text), "compressed_content": None})

    def create(self, role: str, text: str) -> Any:
        # Constants, so that the same history always gives the same messages.
        return AgnoMessage(role=role, content=text, id=f"toolhaft-{role}-note", created_at=0)
