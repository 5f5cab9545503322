"""Agno's messages, for history compression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from agno.models.message import Message as AgnoMessage
from toolhaft.compression import Call, Message, MessageFormat, Result, Role, read_content, replace_text

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "tool": "tool"}


class AgnoFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, AgnoMessage):
            raise TypeError(f"expected Agno's Message, got {type(message).__name__}")
        text, attachments, opaque = read_content(message.content)
        media = (message.images, message.audio, message.videos, message.files)
        attachments += sum(len(each) for each in media if each)
        role = _ROLES.get(message.role, "assistant")
        if role == "tool":
            return Message(role, "", (), [Result(message.tool_call_id, text)], attachments, opaque)
        calls = [
            Call(call.get("id"), call["function"].get("name", ""), call["function"].get("arguments") or "")
            for call in message.tool_calls or ()
            if "function" in call
        ]
        return Message(role, text, calls, (), attachments, opaque + (message.reasoning_content or ""))

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        if (text := texts[0]) is None:
            return message
        # Agno would send its own compressed form in place of the content.
        return message.model_copy(update={"content": replace_text(message.content, text), "compressed_content": None})

    def create(self, role: str, text: str) -> Any:
        # Constants, so that the same history always gives the same messages.
        return AgnoMessage(role=role, content=text, id=f"toolhaft-{role}-note", created_at=0)
