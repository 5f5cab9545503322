"""AutoGen's messages and model context, for history compression."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from autogen_core.models import AssistantMessage, FunctionExecutionResultMessage, LLMMessage, SystemMessage, UserMessage
from autogen_core.tools import Tool

from toolhaft import current_context
from toolhaft.compression import Call, Compressor, Message, MessageFormat, Result, sizes_of
from toolhaft.integrations.autogen.context import ToolhaftContext


class AutoGenFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if isinstance(message, FunctionExecutionResultMessage):
            return Message("tool", results=[Result(each.call_id, each.content) for each in message.content])
        if isinstance(message, AssistantMessage):
            if isinstance(message.content, str):
                return Message("assistant", message.content, opaque=message.thought or "")
            calls = [Call(each.id, each.name, each.arguments) for each in message.content]
            return Message("assistant", calls=calls, opaque=message.thought or "")
        if isinstance(message, UserMessage):
            parts = [message.content] if isinstance(message.content, str) else message.content
            texts = [part for part in parts if isinstance(part, str)]
            images = [part.image for part in parts if not isinstance(part, str)]
            return Message("user", "\n".join(texts), attachments=len(images), sizes=sizes_of(*images))
        if isinstance(message, SystemMessage):
            return Message("system", message.content)
        raise TypeError(f"expected an AutoGen LLMMessage, got {type(message).__name__}")

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        content = [
            result if text is None else result.model_copy(update={"content": text})
            for result, text in zip(message.content, texts, strict=True)
        ]
        return message.model_copy(update={"content": content})

    def create(self, role: str, text: str) -> Any:
        return (UserMessage if role == "user" else AssistantMessage)(content=text, source=role)


class CompressingContext(ToolhaftContext):
    """Keeps and saves every message, and gives the model a compressed copy."""

    def __init__(
        self,
        compressor: Compressor,
        initial_messages: list[LLMMessage] | None,
        system: str | None,
        tools: Iterable[Tool],
    ) -> None:
        super().__init__(tools, initial_messages)
        self._compressor, self._system = compressor, system
        self._schemas = [tool.schema for tool in self._tools.values()]

    async def get_messages(self) -> list[LLMMessage]:
        return await self._compressor(self._messages, current_context(), system=self._system, tools=self._schemas)
