"""LangChain's messages, as history compression reads them. This module needs `toolhaft-compression`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, FunctionMessage, HumanMessage, ToolMessage

from toolhaft.compression import (
    Call,
    Message,
    MessageFormat,
    Role,
    Speaker,
    as_result,
    drop_thinking,
    read_blocks,
    replace_text,
)

# Providers' integrations repeat a message's calls among its content blocks.
_CALL_BLOCKS = ("tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call", "function_call")
_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant", "ai": "assistant"}


class LangChainFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, BaseMessage):
            raise TypeError(f"expected a LangChain message, got {type(message).__name__}")
        content = message.content
        if not isinstance(content, str):
            content = [each for each in content if isinstance(each, str) or each.get("type") not in _CALL_BLOCKS]
        view = read_blocks(content, _ROLES.get(getattr(message, "role", message.type), "user"))
        if isinstance(message, ToolMessage | FunctionMessage):
            reviewed = "request_id" in message.response_metadata
            return as_result(view, getattr(message, "tool_call_id", None) or None)._replace(protected=reviewed)
        if isinstance(message, AIMessage):
            made = [*message.tool_calls, *message.invalid_tool_calls]
            calls = [Call(call["id"] or None, call["name"] or "", call["args"] or {}) for call in made]
            # LiteLLM's integration keeps Claude's thinking beside the content.
            beside = read_blocks(message.additional_kwargs.get("thinking_blocks")).thinking
            return view._replace(role="assistant", calls=calls, thinking=view.thinking if beside is None else beside)
        return view

    def without_thinking(self, message: Any) -> Any:
        content, extra = drop_thinking(message.content), dict(message.additional_kwargs)
        if extra.pop("thinking_blocks", None):
            extra.pop("reasoning_content", None)
        if not (content or self.read(message).calls):
            return None
        return message.model_copy(update={"content": content or "", "additional_kwargs": extra})

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        [text] = texts
        return message if text is None else message.model_copy(update={"content": replace_text(message.content, text)})

    def create(self, role: Speaker, text: str) -> Any:
        return (HumanMessage if role == "user" else AIMessage)(text, id=None)
