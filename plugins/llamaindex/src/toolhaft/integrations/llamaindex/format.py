"""LlamaIndex's messages, for history compression."""

from __future__ import annotations

from typing import Any

from llama_index.core.base.llms.types import CachePoint, ChatMessage, TextBlock, ThinkingBlock, ToolCallBlock

from toolhaft.compression import Call, Message, MessageFormat, Result

_ROLES = {"developer": "system", "chatbot": "assistant", "model": "assistant", "function": "tool"}
_MEDIA = {"image", "audio", "video", "document"}


class LlamaIndexFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, ChatMessage):
            raise TypeError(f"expected a ChatMessage, got {type(message).__name__}")
        texts, calls, opaque, attachments = [], [], [], 0
        for block in message.blocks:
            if isinstance(block, TextBlock):
                texts.append(block.text)
            elif isinstance(block, ToolCallBlock):
                calls.append(Call(block.tool_call_id or None, block.tool_name, block.tool_kwargs))
            elif isinstance(block, ThinkingBlock):
                opaque.append(block.content or "")
            elif block.block_type in _MEDIA:
                attachments += 1
            elif not isinstance(block, CachePoint):
                opaque.append(block.model_dump_json())
        role: Any = _ROLES.get(message.role.value, message.role.value)
        text, extra = "\n".join(texts), message.additional_kwargs
        if role == "tool":
            result = Result(extra.get("tool_call_id") or None, text)
            return Message(role, "", (), [result], attachments=attachments, opaque="".join(opaque))
        calls = calls or [_openai_call(each) for each in extra.get("tool_calls") or ()]
        return Message(role, text, calls, attachments=attachments, opaque="".join(opaque))

    def with_results(self, message: Any, texts: Any) -> Any:
        [text] = texts
        if text is None:
            return message
        kept = [block for block in message.blocks if not isinstance(block, TextBlock)]
        return message.model_copy(update={"blocks": [TextBlock(text=text), *kept]})

    def create(self, role: str, text: str) -> Any:
        return ChatMessage(role=role, content=text)


def _openai_call(call: Any) -> Call:
    """Some clients keep calls only in `additional_kwargs`, as the SDK's objects or as dicts."""
    call = call if isinstance(call, dict) else call.model_dump()
    function = call.get("function", call)
    return Call(call.get("id"), function.get("name", ""), function.get("arguments", function.get("input", {})))
