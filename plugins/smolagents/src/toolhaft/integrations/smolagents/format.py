"""smolagents' messages, for history compression."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import lru_cache
from typing import Any

from smolagents import ChatMessage, MessageRole  # type: ignore[import-untyped]
from toolhaft.compression import Call, Message, MessageFormat, Result, sizes_of

_CALLS = "Calling tools:\n"
_OBSERVATION = "Observation:\n"


class SmolagentsFormat(MessageFormat):
    """A step's calls are one message of text, and all of its results another."""

    def read(self, message: Any) -> Message:
        role, blocks = _opened(message)
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        text, attachments = "\n".join(texts), len(blocks) - len(texts)
        sizes = sizes_of(*(block.get("image") for block in blocks))
        if role == MessageRole.TOOL_RESPONSE:
            label = _OBSERVATION if text.startswith(_OBSERVATION) else ""
            return Message(
                "tool", results=[Result(None, text[len(label) :])], attachments=attachments, sizes=sizes, opaque=label
            )
        if role == MessageRole.TOOL_CALL:
            return _read_calls(text)
        if role == MessageRole.USER and attachments and not texts:  # a step's images, between calls and results
            return Message("tool", attachments=attachments, sizes=sizes, attached=True)
        return Message(role.value, text, attachments=attachments, sizes=sizes)

    def with_results(self, message: Any, texts: Any) -> Any:
        if texts[0] is None:
            return message
        content = [{"type": "text", "text": self.read(message).opaque + texts[0]}]
        content += [block for block in _opened(message)[1] if block["type"] != "text"]
        return {**message, "content": content} if isinstance(message, dict) else replace(message, content=content)

    def create(self, role: str, text: str) -> Any:
        return ChatMessage(MessageRole(role), [{"type": "text", "text": text}])


def _opened(message: Any) -> tuple[Any, list[dict[str, Any]]]:
    if isinstance(message, ChatMessage):
        role, content = message.role, message.content
    elif isinstance(message, dict) and message.get("role") in MessageRole.roles():
        role, content = message["role"], message.get("content")
    else:
        raise TypeError(f"expected a smolagents ChatMessage, got {type(message).__name__}")
    return MessageRole(role), content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


@lru_cache(maxsize=256)
def _read_calls(text: str) -> Message:
    try:
        listed = ast.literal_eval(text.removeprefix(_CALLS))
        calls = [Call(None, each["function"]["name"], each["function"]["arguments"]) for each in listed]
    except (ValueError, SyntaxError, LookupError, TypeError):
        return Message("assistant", text)
    # The ids and keys around the calls are sent too.
    around = _CALLS + str([{**each, "function": {"name": "", "arguments": ""}} for each in listed])
    return Message("assistant", calls=calls, opaque=around)
