"""Haystack's messages, as history compression reads them. This module needs `toolhaft-compression`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from haystack.dataclasses import ChatMessage, ReasoningContent, TextContent, ToolCallResult
from toolhaft.compression import Call, Message, MessageFormat, Result, Speaker, is_signed_thinking, sizes_of


class HaystackFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, ChatMessage):
            raise TypeError(f"expected a Haystack ChatMessage, got {type(message).__name__}")
        results, attachments = [], [*message.images, *message.files]
        for each in message.tool_call_results:
            text, media = _split(each)
            results.append(Result(each.origin.id or None, text))
            attachments += media
        reasoning = "\n".join(each.reasoning_text for each in message.reasonings)
        bound = any(is_signed_thinking(each.extra) for each in message.reasonings)
        return Message(
            message.role.value,
            "\n".join(message.texts),
            [Call(call.id or None, call.tool_name, call.arguments) for call in message.tool_calls],
            results,
            len(attachments),
            opaque="" if bound else reasoning,
            thinking=reasoning if bound else None,
            sizes=sizes_of(
                *(getattr(each, "base64_image", None) or getattr(each, "base64_data", None) for each in attachments)
            ),
            protected="request_id" in message.meta and any(each.error for each in message.tool_call_results),
        )

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        new = iter(texts)
        parts = [_with_text(each, next(new)) if isinstance(each, ToolCallResult) else each for each in message._content]
        return replace(message, _content=parts)

    def without_thinking(self, message: Any) -> Any:
        parts = [each for each in message._content if not isinstance(each, ReasoningContent)]
        return replace(message, _content=parts) if parts else None

    def create(self, role: Speaker, text: str) -> Any:
        return ChatMessage.from_user(text) if role == "user" else ChatMessage.from_assistant(text)


def _split(result: ToolCallResult) -> tuple[str, list[Any]]:
    """A result's text, and its images and files."""
    parts: Any = result.result
    if not isinstance(parts, list | tuple):
        return str(parts), []
    text = "\n".join(part.text for part in parts if isinstance(part, TextContent))
    return text, [part for part in parts if not isinstance(part, TextContent)]


def _with_text(result: ToolCallResult, text: str | None) -> ToolCallResult:
    if text is None:
        return result
    media = _split(result)[1]
    return replace(result, result=[TextContent(text), *media] if media else text)
