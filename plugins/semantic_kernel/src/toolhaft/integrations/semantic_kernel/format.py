"""Semantic Kernel's messages, as history compression reads them. This module needs `toolhaft-compression`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from semantic_kernel.contents import (
    AuthorRole,
    ChatMessageContent,
    FunctionCallContent,
    FunctionResultContent,
    ReasoningContent,
    TextContent,
)
from semantic_kernel.contents.binary_content import BinaryContent
from toolhaft.compression import Call, Message, MessageFormat, Result, Role, Speaker, sizes_of
from toolhaft.integrations.semantic_kernel.services import images_of

_ROLES: dict[AuthorRole, Role] = {AuthorRole.USER: "user", AuthorRole.ASSISTANT: "assistant", AuthorRole.TOOL: "tool"}


class KernelFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, ChatMessageContent):
            raise TypeError(f"expected a ChatMessageContent, got {type(message).__name__}")
        texts, thoughts, calls, results, protected = [], [], [], [], False
        media: list[object] = []
        for item in message.items:
            if isinstance(item, TextContent):
                texts.append(item.text)
            elif isinstance(item, FunctionCallContent):
                calls.append(Call(item.id or None, item.name or "", item.arguments or ""))
            elif isinstance(item, FunctionResultContent):
                # The connectors send `str` of a result, not JSON.
                results.append(Result(item.id or None, str(item.result)))
                media += images_of(item)
                protected |= item.metadata.get("error") in ("denied", "pending")
            elif isinstance(item, ReasoningContent):
                thoughts.append(item.text or "")
            elif isinstance(item, BinaryContent):
                media.append(item.data)
        role = _ROLES.get(message.role, "system")
        return Message(
            role, "\n".join(texts), calls, results, len(media), "\n".join(thoughts), protected, sizes=sizes_of(*media)
        )

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        new, items = iter(texts), []
        for item in message.items:
            text = next(new) if isinstance(item, FunctionResultContent) else None
            items.append(item if text is None else item.model_copy(update={"result": text}))
        return message.model_copy(update={"items": items})

    def create(self, role: Speaker, text: str) -> Any:
        return ChatMessageContent(role=AuthorRole(role), content=text)
