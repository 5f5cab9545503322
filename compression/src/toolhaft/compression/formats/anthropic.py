"""Anthropic's Messages API, where the results of one turn share a user message."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from toolhaft.compression.formats.blocks import drop_thinking, fields, read_blocks, replace_text, role_of
from toolhaft.compression.view import Call, Message, MessageFormat, Provider, Result, Speaker


class AnthropicFormat(MessageFormat):
    """The `messages` of Anthropic's Messages API."""

    provider: Provider | None = "anthropic"

    def read(self, message: Any) -> Message:
        message = fields(message)
        role, content = role_of(message), message["content"]
        if role == "tool" or message.get("tool_calls"):
            raise TypeError("it is a Chat Completions message, which belongs to the format 'openai'")
        if isinstance(content, str):
            return Message(role, content)
        calls, results, others, inner = [], [], [], []
        for block in map(fields, content):
            if block["type"] == "tool_use":
                calls.append(Call(block["id"], block["name"], block["input"]))
            elif block["type"] == "tool_result":
                inner.append(read_blocks(block.get("content")))
                results.append(Result(block["tool_use_id"], inner[-1].text))
            else:
                others.append(block)
        view = read_blocks(others, role)
        return view._replace(
            calls=calls,
            results=results,
            attachments=sum(each.attachments for each in (view, *inner)),
            opaque="".join(each.opaque for each in (view, *inner)),
            sizes=[size for each in (view, *inner) for size in each.sizes],
        )

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        message, remaining, content = fields(message), iter(texts), []
        for item in message["content"]:
            block = fields(item)
            text = next(remaining) if block["type"] == "tool_result" else None
            content.append(item if text is None else {**block, "content": replace_text(block.get("content"), text)})
        return {**message, "content": content}

    def without_thinking(self, message: Any) -> Any:
        message = fields(message)
        content = drop_thinking(message["content"])
        return {"role": message["role"], "content": content} if content else None

    def create(self, role: Speaker, text: str) -> Any:
        return {"role": role, "content": text}
