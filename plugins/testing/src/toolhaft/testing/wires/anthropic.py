"""Anthropic Messages."""

from __future__ import annotations

from collections.abc import Iterator
from uuid import uuid4

from toolhaft.testing.request import Message, ModelRequest, OfferedTool
from toolhaft.testing.script import Reply, ToolUse
from toolhaft.testing.wires import base, thinking
from toolhaft.testing.wires.base import Json

_STOPS = {"token_limit": "max_tokens", "discarded": "refusal"}


class AnthropicWire:
    def messages(self, body: Json) -> list[Message]:
        thinking.check_bindings(body)
        system = [base.read_message("system", body["system"])] if body.get("system") else []
        return system + [message for item in body["messages"] for message in _read(item)]

    def tools(self, body: Json) -> list[OfferedTool]:
        return [base.read_tool(tool, "input_schema") for tool in body.get("tools") or () if "input_schema" in tool]

    def whole(self, reply: Reply, request: ModelRequest) -> Json:
        content = [thinking.signed_block(reply.thinking, request.body)] if reply.thinking else []
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        for call in reply.calls:
            given = base.as_object(call, bool(reply.stop))
            content.append({"type": "tool_use", **base.with_id("id", call.id), "name": call.name, "input": given})
        return {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request.body.get("model", "scripted"),
            "content": content,
            "stop_reason": _STOPS[reply.stop] if reply.stop else "tool_use" if reply.calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": base.count_input(request), "output_tokens": base.count_output(reply)},
        }

    def events(self, whole: Json, reply: Reply, request: ModelRequest) -> Iterator[str]:
        yield base.event({"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}})
        calls = iter(reply.calls)
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                empty = {**block, "text": ""}
                deltas = [{"type": "text_delta", "text": piece} for piece in base.halves(block["text"])]
            elif block["type"] == "thinking":
                empty = {**block, "thinking": "", "signature": ""}
                deltas = [{"type": "thinking_delta", "thinking": piece} for piece in base.halves(block["thinking"])]
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            else:
                empty = {**block, "input": {}}
                pieces = base.halves(next(calls).arguments_text)
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
            yield base.event({"type": "content_block_start", "index": index, "content_block": empty})
            for delta in deltas:
                yield base.event({"type": "content_block_delta", "index": index, "delta": delta})
            # A call that the token limit cuts off is never closed.
            if not (reply.stop == "token_limit" and reply.calls and block is whole["content"][-1]):
                yield base.event({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield base.event({"type": "message_delta", "delta": ending, "usage": whole["usage"]})
        yield base.event({"type": "message_stop"})


def _read(item: Json) -> Iterator[Message]:
    """Each tool result becomes a message of its own, in its place among the other blocks."""
    content = item["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    others: list[Json] = []
    for block in blocks:
        if block["type"] != "tool_result":
            others.append(block)
            continue
        if others:
            yield _read_blocks(item["role"], others)
            others = []
        yield base.read_message("tool", block.get("content"), block.get("tool_use_id"))
    if others:
        yield _read_blocks(item["role"], others)


def _read_blocks(role: str, blocks: list[Json]) -> Message:
    message = base.read_message(role, blocks)
    message.calls = [ToolUse(b["name"], b["input"], b.get("id")) for b in blocks if b["type"] == "tool_use"]
    return message
