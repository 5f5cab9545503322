"""OpenAI's Chat Completions messages and Responses items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from toolhaft.compression.formats.blocks import fields, read_content, readable, replace_text, role_of
from toolhaft.compression.view import Call, Message, MessageFormat, Result, Speaker, json_text


class OpenAIChatFormat(MessageFormat):
    """The messages of OpenAI's Chat Completions API."""

    alternates = False

    def read(self, message: Any) -> Message:
        message = fields(message)
        role = role_of(message)
        content = message.get("content")
        text, attachments, opaque = (content, 0, "") if type(content) is str else read_content(content)
        if role == "tool":
            return Message(role, "", (), [Result(message.get("tool_call_id"), text)], attachments, opaque)
        if role != "assistant":
            return Message(role, text, (), (), attachments, opaque)
        calls = [_chat_call(fields(call)) for call in message.get("tool_calls") or ()]
        if legacy := message.get("function_call"):
            calls.append(_chat_call({"function": legacy}))
        opaque += message.get("reasoning_content") or message.get("refusal") or ""
        return Message(role, text, calls, (), attachments, opaque)

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        message = fields(message)
        return {**message, "content": replace_text(message.get("content"), texts[0] or "")}

    def create(self, role: Speaker, text: str) -> Any:
        return {"role": role, "content": text}


def _chat_call(call: Mapping[str, Any]) -> Call:
    body = fields(call.get("custom") or call["function"])
    return Call(call.get("id"), body["name"], body.get("arguments") or body.get("input") or "")


class OpenAIResponsesFormat(MessageFormat):
    """One turn of the model is several items: reasoning, a message, and an item for each call."""

    alternates = False

    def read(self, message: Any) -> Message:
        item = fields(message)
        kind = item.get("type") or "message"
        if kind == "message":
            if (role := role_of(item)) == "tool" or item.get("tool_calls"):
                raise TypeError("it is a Chat Completions message, which belongs to the format 'openai'")
            text, attachments, opaque = read_content(item.get("content"))
            return Message(role, text, (), (), attachments, opaque)
        if kind in ("function_call", "custom_tool_call"):
            arguments = item.get("arguments") or item.get("input") or ""
            return Message("assistant", "", [Call(item["call_id"], item["name"], arguments)])
        if kind == "computer_call_output":
            return Message("tool", "", (), [Result(item["call_id"], "")], 1)
        if kind.endswith("_call_output"):
            output, results = item.get("output"), [Result(item.get("call_id") or item.get("id"), "")]
            if not isinstance(output, str) and kind not in ("function_call_output", "custom_tool_call_output"):
                return Message("tool", "", (), results, opaque=json_text(readable(output)))
            text, attachments, opaque = read_content(output)
            return Message("tool", "", (), [results[0]._replace(text=text)], attachments, opaque)
        if kind == "image_generation_call":
            return Message("assistant", attachments=1)
        if kind == "reasoning":
            parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
            return Message("assistant", opaque="\n".join(fields(part)["text"] for part in parts))
        calls = [Call(item["call_id"], kind)] if item.get("call_id") else []
        # A compaction item or a reference stands for content that only the provider can read.
        protected = "approval" in kind or kind in ("compaction", "item_reference")
        return Message("assistant", calls=calls, opaque=json_text(readable(item)), protected=protected)

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        item = fields(message)
        return {**item, "output": replace_text(item.get("output"), texts[0] or "")}

    def create(self, role: Speaker, text: str) -> Any:
        return {"role": role, "content": text}
