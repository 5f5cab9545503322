"""OpenAI Chat Completions."""

from __future__ import annotations

import time
from collections.abc import Iterator
from uuid import uuid4

from toolhaft.testing.request import Message, ModelRequest, OfferedTool
from toolhaft.testing.rules import Refusal
from toolhaft.testing.script import Reply, ToolUse
from toolhaft.testing.wires import base
from toolhaft.testing.wires.base import Json

_STOPS = {"token_limit": "length", "discarded": "content_filter"}


class ChatWire:
    def messages(self, body: Json) -> list[Message]:
        return [_read(item) for item in body["messages"]]

    def tools(self, body: Json) -> list[OfferedTool]:
        return [base.read_tool(tool["function"]) for tool in body.get("tools") or () if "function" in tool]

    def whole(self, reply: Reply, request: ModelRequest) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if reply.calls:
            message["tool_calls"] = [_write_call(call) for call in reply.calls]
        read, written = base.count_input(request), base.count_output(reply)
        reason = _STOPS[reply.stop] if reply.stop else "tool_calls" if reply.calls else "stop"
        return {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.body.get("model", "scripted"),
            "choices": [{"index": 0, "message": message, "finish_reason": reason, "logprobs": None}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def events(self, whole: Json, reply: Reply, request: ModelRequest) -> Iterator[str]:
        head = {**whole, "object": "chat.completion.chunk", "usage": None}
        choice = whole["choices"][0]

        def chunk(delta: Json, reason: str | None = None) -> str:
            return base.event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

        text = choice["message"]["content"]
        yield chunk({"role": "assistant", "content": None if text is None else ""})
        for piece in base.halves(text or ""):
            yield chunk({"content": piece})
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
            yield chunk({"tool_calls": [opening]})
            for piece in base.halves(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield base.event({**head, "choices": [], "usage": whole["usage"]})
        yield "data: [DONE]\n\n"


def _read(item: Json) -> Message:
    message = base.read_message(item["role"], item.get("content"), item.get("tool_call_id"))
    if message.attachments and message.role != "user":
        raise Refusal(f"only a user message can hold an image or a file, and a {message.role} message does")
    message.calls = [
        ToolUse(call["function"]["name"], call["function"].get("arguments") or "", call.get("id"))
        for call in item.get("tool_calls") or ()
    ]
    return message


def _write_call(call: ToolUse) -> Json:
    function = {"name": call.name, "arguments": call.arguments_text}
    return {**base.with_id("id", call.id), "type": "function", "function": function}
