"""Agent Framework's messages, for history compression."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

from agent_framework import Content
from agent_framework import Message as NativeMessage
from toolhaft.compression import Call, Message, MessageFormat, Result, Role, json_text, sizes_of

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "tool": "tool"}


class AgentFrameworkFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, NativeMessage):
            raise TypeError(f"expected Agent Framework's Message, got {type(message).__name__}")
        texts, calls, results, opaque, thoughts, media, protected = [], [], [], [], [], [], False
        for content in message.contents:
            match content.type:
                case "text":
                    texts.append(content.text or "")
                case "function_call":
                    calls.append(Call(content.call_id, content.name or "", content.arguments or ""))
                case "function_result":
                    results.append(Result(content.call_id, _text_of(content)))
                    media += _media_of(content)
                case "data" | "uri" | "hosted_file":
                    media.append(content)
                case "function_approval_request" | "function_approval_response":
                    protected = True
                case "text_reasoning":  # its encrypted form is in `protected_data`, and is not text
                    thoughts.append(content.text or "")
                case _:  # a hosted tool's call or output
                    opaque.append(json_text(content.to_dict()))
        role = _ROLES.get(message.role, "assistant")
        bound = any(map(_is_signed_by_claude, message.contents))
        return Message(
            role,
            "\n".join(texts),
            calls,
            results,
            len(media),
            "".join(opaque if bound else opaque + thoughts),
            protected,
            sizes=sizes_of(*(each.uri for each in media)),
            thinking="".join(thoughts) if bound else None,
        )

    def without_thinking(self, message: Any) -> Any:
        changed = copy(message)
        changed.contents = [content for content in message.contents if content.type != "text_reasoning"]
        return changed if changed.contents else None

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        remaining, changed = iter(texts), copy(message)
        changed.contents = []
        for content in message.contents:
            if content.type == "function_result" and (text := next(remaining)) is not None:
                content = copy(content)
                content.result, content.items = text, [Content.from_text(text), *_media_of(content)]
            changed.contents.append(content)
        return changed

    def create(self, role: str, text: str) -> Any:
        return NativeMessage(role, [text])


def _is_signed_by_claude(content: Content) -> bool:
    """OpenAI's reasoning has an id of its own kind, and Gemini's signature has neither id nor text. Both must stay."""
    if content.type != "text_reasoning" or not content.protected_data:
        return False
    return not content.id.startswith("rs_") if content.id else content.text is not None


def _text_of(result: Content) -> str:
    if result.items:
        return "\n".join(item.text or "" for item in result.items if item.type == "text")
    return result.result if isinstance(result.result, str) else json_text(result.result)


def _media_of(result: Content) -> list[Content]:
    return [item for item in result.items or () if item.type != "text"]
