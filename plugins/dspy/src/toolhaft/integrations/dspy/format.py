"""DSPy's `lm15` messages, for history compression."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from dspy import lm15  # type: ignore[import-untyped]
from toolhaft.compression import Call, Message, MessageFormat, Result, sizes_of

# What ReAct writes in the user's name. With no native tool calls, that includes the results.
_RESULTS = re.compile(r"<tool_call_results>|\[\[ ## tool_call_results ## \]\]")
_TURN_COUNT = re.compile(r"<turn_budget>|\[\[ ## turn_budget ## \]\]")
_ATTACHMENTS = "Attachments from tool call "


class DSPyFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, lm15.Message):
            raise TypeError(f"expected a dspy.lm15.Message, got {type(message).__name__}")
        opaque: list[str] = []
        thoughts: list[str] = []
        texts, calls, results, media = [], [], [], []
        for part in message.parts:
            if part.type == "text":
                texts.append(part.text)
            elif part.type == "tool_call":
                calls.append(Call(part.id, part.name, part.input))
            elif part.type == "tool_result":
                said = [each.text for each in part.content if each.type == "text"]
                results.append(Result(part.id, "\n".join(said)))
                media += [each for each in part.content if each.type != "text"]
            elif hasattr(part, "media_type"):
                media.append(part)
            else:
                (thoughts if _is_claudes_thinking(part) else opaque).append(getattr(part, "text", None) or "")
        text = "\n".join(texts)
        sizes = sizes_of(*(getattr(each, "data", None) or getattr(each, "path", None) for each in media))
        if message.role == "user" and _RESULTS.match(text):
            return Message("tool", results=[Result(None, text)], attachments=len(media), sizes=sizes)
        if message.role == "user" and (_TURN_COUNT.match(text) or text.startswith(_ATTACHMENTS)):
            return Message("tool", opaque=text, attachments=len(media), sizes=sizes, attached=True)
        role: Any = "system" if message.role == "developer" else message.role
        thinking = "".join(thoughts) if thoughts else None
        return Message(role, text, calls, results, len(media), "".join(opaque), sizes=sizes, thinking=thinking)

    def without_thinking(self, message: Any) -> Any:
        parts = [part for part in message.parts if not _is_claudes_thinking(part)]
        return replace(message, parts=parts) if parts else None

    def with_results(self, message: Any, texts: Any) -> Any:
        if message.role == "user":
            return message if texts[0] is None else replace(message, parts=_with_text(message.parts, texts[0]))
        parts = [
            part if text is None else replace(part, content=_with_text(part.content, text))
            for part, text in zip(message.parts, texts, strict=True)
        ]
        return replace(message, parts=parts)

    def create(self, role: str, text: str) -> Any:
        return lm15.Message(role, lm15.TextPart(text))


def _is_claudes_thinking(part: Any) -> bool:
    return part.type == "thinking" and any(state.provider == "anthropic" for state in part.continuation)


def _with_text(parts: Any, text: str) -> tuple[Any, ...]:
    return (lm15.TextPart(text), *(part for part in parts if part.type != "text"))
