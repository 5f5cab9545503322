"""Anthropic's Messages API, where the results of one turn share a user message."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from toolhaft.compression.formats.blocks import fields, read_content, replace_text, role_of
from toolhaft.compression.view import Call, Message, MessageFormat, Result, Speaker


class AnthropicFormat(MessageFormat):
    """The messages of Anthropic's Messages API."""

    def read(self, message: Any) -> Message:
        message = fields(message)
        role, content = role_of(message), message["content"]
        if role == "tool" or message.get("tool_calls"):
            raise TypeError("it is a Chat Completions message, which belongs to the format 'openai'")
        if isinstance(content, str):
            return Message(role, content)
        calls, results, others, inner_attachments, inner_opaque = [], [], [], 0, ""
        for block in map(fields, content):
            if block["type"] == "tool_use":
                calls.append(Call(block["id"], block["name"], block["input"]))
            elif block["type"] == "tool_result":
                text, attachments, opaque = read_content(block.get("content"))
                results.append(Result(block["tool_use_id"], text))
                inner_attachments += attachments
                inner_opaque += opaque
            else:
                others.append(block)
        text, attachments, opaque = read_content(others)
        return Message(role, text, calls, results, attachments + inner_attachments, opaque + inner_opaque)

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        message, remaining, content = fields(message), iter(texts), []
        for item in message["content"]:
            block = fields(item)
            text = next(remaining) if block["type"] == "tool_result" else None
            content.append(item if text is None else {**block, "content": replace_text(block.get("content"), text)})
        return {**message, "content": content}

    def create(self, role: Speaker, text: str) -> Any:
        return {"role": role, "content": text}
