"""LlamaIndex's messages, for history compression."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from llama_index.core.base.llms.types import CachePoint, ChatMessage, TextBlock, ThinkingBlock, ToolCallBlock

from toolhaft.compression import Call, Message, MessageFormat, as_result, is_signed_thinking, sizes_of

_ROLES = {"developer": "system", "chatbot": "assistant", "model": "assistant", "function": "tool"}
_MEDIA = {"image", "audio", "video", "document"}


class LlamaIndexFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not isinstance(message, ChatMessage):
            raise TypeError(f"expected a ChatMessage, got {type(message).__name__}")
        texts, calls, opaque, thoughts, media = [], [], [], [], []
        for block in message.blocks:
            if isinstance(block, TextBlock):
                texts.append(block.text)
            elif isinstance(block, ToolCallBlock):
                calls.append(Call(block.tool_call_id or None, block.tool_name, block.tool_kwargs))
            elif isinstance(block, ThinkingBlock):
                thoughts.append(block.content or "")
            elif block.block_type in _MEDIA:
                media.append(block)
            elif not isinstance(block, CachePoint):
                opaque.append(block.model_dump_json())
        role: Any = _ROLES.get(message.role.value, message.role.value)
        text, extra = "\n".join(texts), message.additional_kwargs
        bound = any(
            isinstance(each, ThinkingBlock) and is_signed_thinking(each.additional_information)
            for each in message.blocks
        )
        view = Message(
            role,
            text,
            attachments=len(media),
            opaque="".join(opaque if bound else opaque + thoughts),
            sizes=sizes_of(*map(_source_of, media)),
            thinking="".join(thoughts) if bound else None,
        )
        if role == "tool":
            return as_result(view, extra.get("tool_call_id") or None)
        return view._replace(calls=calls or [_openai_call(each) for each in extra.get("tool_calls") or ()])

    def without_thinking(self, message: Any) -> Any:
        blocks = [block for block in message.blocks if not isinstance(block, ThinkingBlock)]
        has_more = blocks or message.additional_kwargs.get("tool_calls")
        return message.model_copy(update={"blocks": blocks}) if has_more else None

    def with_results(self, message: Any, texts: Any) -> Any:
        [text] = texts
        if text is None:
            return message
        kept = [block for block in message.blocks if not isinstance(block, TextBlock)]
        return message.model_copy(update={"blocks": [TextBlock(text=text), *kept]})

    def create(self, role: str, text: str) -> Any:
        return ChatMessage(role=role, content=text)


def _source_of(block: Any) -> Any:
    """LlamaIndex holds an attachment's base64 as bytes."""
    held = getattr(block, "data" if block.block_type == "document" else block.block_type)
    if isinstance(held, bytes):
        return held.decode() if held.isascii() else held
    return Path(block.path) if block.path else str(block.url or "")


def _openai_call(call: Any) -> Call:
    """Some clients keep calls only in `additional_kwargs`, as the SDK's objects or as dicts."""
    call = call if isinstance(call, dict) else call.model_dump()
    function = call.get("function", call)
    return Call(call.get("id"), function.get("name", ""), function.get("arguments", function.get("input", {})))
