"""Pydantic AI's messages, for history compression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic_ai import CachePoint, ModelRequest, ModelResponse, TextPart, UserPromptPart
from toolhaft.compression import Call, Message, MessageFormat, Result, Role, json_text, sizes_of

# A constant, so that the same history always gives the same messages.
_WRITTEN_AT = datetime.fromtimestamp(0, UTC)


class PydanticAIFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, ModelRequest | ModelResponse):
            raise TypeError(f"expected a ModelRequest or a ModelResponse, got {type(message).__name__}")
        texts, calls, results, opaque, thoughts, protected = [], [], [], [], [], False
        media: list[Any] = []
        parts: Sequence[Any] = message.parts
        for part in parts:
            match part.part_kind:
                case "text":
                    texts.append(part.content)
                case "user-prompt":
                    for item in [part.content] if isinstance(part.content, str) else part.content:
                        if isinstance(text := getattr(item, "content", item), str):
                            texts.append(text)
                        elif not isinstance(item, CachePoint):
                            media.append(item)
                case "tool-call":
                    calls.append(Call(part.tool_call_id, part.tool_name, part.args or ""))
                case "tool-return":
                    plain = isinstance(part.content, str)
                    text = part.content if plain else part.model_response_str(wrap_if_error=False)
                    results.append(Result(part.tool_call_id, text))
                    media += () if plain else part.files
                    # Pydantic AI reads a typed result, such as a tool search, back from the history.
                    protected |= part.tool_kind is not None
                case "file" | "speech":
                    media.append(getattr(part, "content", None))
                case "thinking" if _is_claudes_thinking(part, message):
                    thoughts.append(part.content)
                case "thinking" | "builtin-tool-call" | "builtin-tool-return" | "retry-feedback":
                    opaque.append(_text_of(part))
                case _:  # the system prompt, or a record of the run's tools, instructions or state
                    opaque.append(_text_of(part))
                    protected = True
        role: Role = "assistant" if message.kind == "response" else "tool" if results and not texts else "user"
        if message.kind == "request" and protected and not (texts or results or media):
            role = "system"
        return Message(
            role,
            "\n".join(texts),
            calls,
            results,
            len(media),
            "".join(opaque),
            protected,
            sizes=sizes_of(*(getattr(each, "data", None) for each in media)),
            thinking="".join(thoughts) if thoughts else None,
        )

    def without_thinking(self, message: Any) -> Any:
        parts = [part for part in message.parts if not _is_claudes_thinking(part, message)]
        return replace(message, parts=parts) if parts else None

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        remaining, parts = iter(texts), []
        for part in message.parts:
            if part.part_kind == "tool-return" and (text := next(remaining)) is not None:
                part = replace(part, content=[text, *part.files] if part.files else text)
            parts.append(part)
        return replace(message, parts=parts)

    def create(self, role: str, text: str) -> Any:
        if role == "user":
            return ModelRequest([UserPromptPart(text, timestamp=_WRITTEN_AT)], timestamp=_WRITTEN_AT)
        return ModelResponse([TextPart(text)], timestamp=_WRITTEN_AT)


def _is_claudes_thinking(part: Any, response: Any) -> bool:
    if part.part_kind != "thinking" or not part.signature:
        return False
    return part.provider_name in ("anthropic", "bedrock") or "claude" in (response.model_name or "")


def _text_of(part: Any) -> str:
    return json_text(getattr(part, "content", None) or getattr(part, "args", None) or "")
