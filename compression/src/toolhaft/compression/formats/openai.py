"""OpenAI's Chat Completions messages and Responses items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from toolhaft.compression.formats.blocks import (
    MUST_BE_SENT_BACK,
    as_result,
    drop_thinking,
    fields,
    read_blocks,
    readable,
    replace_text,
    role_of,
)
from toolhaft.compression.media import sizes_of
from toolhaft.compression.view import Call, Message, MessageFormat, Result, Speaker, json_text

_THINKING_FIELDS = ("thinking_blocks", "reasoning_details", "reasoning_content", "reasoning")


class OpenAIChatFormat(MessageFormat):
    """The `messages` of Chat Completions, which gateways also pass on to Claude and Gemini."""

    def read(self, message: Any) -> Message:
        message = fields(message)
        role, content = role_of(message), message.get("content")
        view = read_blocks(content, role)
        if role == "tool":
            return as_result(view, message.get("tool_call_id"))
        if role != "assistant":
            return view
        calls = [_chat_call(fields(call)) for call in message.get("tool_calls") or ()]
        if legacy := message.get("function_call"):
            calls.append(_chat_call({"function": legacy}))
        reasoning = message.get("reasoning_content") or ""
        opaque = view.opaque + (message.get("refusal") or "")
        if _holds_claudes_thinking(message):
            return view._replace(calls=calls, opaque=opaque, thinking=view.thinking or reasoning)
        return view._replace(calls=calls, opaque=opaque + reasoning)

    def without_thinking(self, message: Any) -> Any:
        message = fields(message)
        dropped = _THINKING_FIELDS if _holds_claudes_thinking(message) else ()
        kept = {key: value for key, value in message.items() if key not in dropped}
        kept["content"] = drop_thinking(message.get("content")) or None
        return kept if kept["content"] or kept.get("tool_calls") else None

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        message = fields(message)
        return {**message, "content": replace_text(message.get("content"), texts[0] or "")}

    def create(self, role: Speaker, text: str) -> Any:
        return {"role": role, "content": text}


def _holds_claudes_thinking(message: Mapping[str, Any]) -> bool:
    """LiteLLM keeps it in `thinking_blocks`, and OpenRouter in `reasoning_details`."""
    details = message.get("reasoning_details") or ()
    return bool(message.get("thinking_blocks")) or any("claude" in str(fields(each).get("format")) for each in details)


def _chat_call(call: Mapping[str, Any]) -> Call:
    body = fields(call.get("custom") or call["function"])
    return Call(call.get("id"), body["name"], body.get("arguments") or body.get("input") or "")


class OpenAIResponsesFormat(MessageFormat):
    """One turn of the model is several items: reasoning, a message, and an item for each call."""

    def read(self, message: Any) -> Message:
        item = fields(message)
        kind = item.get("type") or "message"
        if kind == "message":
            if (role := role_of(item)) == "tool" or item.get("tool_calls"):
                raise TypeError("it is a Chat Completions message, which belongs to the format 'openai'")
            return read_blocks(item.get("content"), role)
        if kind in ("function_call", "custom_tool_call"):
            arguments = item.get("arguments") or item.get("input") or ""
            return Message("assistant", "", [Call(item["call_id"], item["name"], arguments)])
        if kind.endswith("_call_output") or (kind.endswith("_output") and item.get("call_id")):
            return _read_output(item, kind)
        if kind == "image_generation_call":
            return Message("assistant", attachments=1, sizes=sizes_of(item.get("result")))
        if kind == "reasoning":
            parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
            text = "\n".join(fields(part)["text"] for part in parts)
            return Message("assistant", thinking=text) if _is_claudes(item) else Message("assistant", opaque=text)
        if kind in ("additional_tools", "configuration_update"):
            return Message("system", opaque=json_text(readable(item)))
        calls = [Call(item["call_id"], kind)] if item.get("call_id") else []
        protected = "approval" in kind or kind in MUST_BE_SENT_BACK
        return Message("assistant", calls=calls, opaque=json_text(readable(item)), protected=protected)

    def without_thinking(self, message: Any) -> Any:
        item = fields(message)
        content = None if item.get("type") == "reasoning" else drop_thinking(item.get("content"))
        return {**item, "content": content} if content else None

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        item = fields(message)
        return {**item, "output": replace_text(item.get("output"), texts[0] or "")}

    def create(self, role: Speaker, text: str) -> Any:
        return {"role": role, "content": text}


def _read_output(item: Mapping[str, Any], kind: str) -> Message:
    output, call_id = item.get("output"), item.get("call_id") or item.get("id")
    if kind == "computer_call_output":
        screenshot = fields(output or {}).get("image_url")
        return Message("tool", results=[Result(call_id, "")], attachments=1, sizes=sizes_of(screenshot))
    if isinstance(output, str) or kind in ("function_call_output", "custom_tool_call_output"):
        return as_result(read_blocks(output), call_id)
    return Message("tool", results=[Result(call_id, "")], opaque=json_text(readable(output or item)))


def _is_claudes(reasoning: Mapping[str, Any]) -> bool:
    """OpenAI's own reasoning must stay with its calls. OpenAI Agents marks what came from another provider."""
    origin = reasoning.get("provider_data") or {}
    return bool(origin.get("thinking_blocks")) or "claude" in str(origin.get("model")).lower()
