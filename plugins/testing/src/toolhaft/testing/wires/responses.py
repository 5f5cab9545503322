"""OpenAI Responses."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from uuid import uuid4

from toolhaft.testing.request import Message, ModelRequest, OfferedTool
from toolhaft.testing.rules import Refusal
from toolhaft.testing.script import Reply, ToolUse
from toolhaft.testing.wires import base
from toolhaft.testing.wires.base import Json

_STOPS = {"token_limit": "max_output_tokens", "discarded": "content_filter"}


class ResponsesWire:
    def __init__(self) -> None:
        self._conversations: dict[str, list[Json]] = {}

    def messages(self, body: Json) -> list[Message]:
        system = [Message("system", body["instructions"])] if body.get("instructions") else []
        return system + [message for item in self._items(body) if (message := _read(item))]

    def tools(self, body: Json) -> list[OfferedTool]:
        return [base.read_tool(tool) for tool in body.get("tools") or () if tool["type"] == "function"]

    def whole(self, reply: Reply, request: ModelRequest) -> Json:
        output = [_write_text(reply.text)] if reply.text or not reply.calls else []
        output += [_write_call(call) for call in reply.calls]
        if reply.stop:
            output[-1]["status"] = "incomplete"
        response_id = f"resp_{uuid4().hex}"
        self._conversations[response_id] = self._items(request.body) + [_as_kept(item) for item in output]
        read, written = base.count_input(request), base.count_output(reply)
        return {
            "id": response_id,
            "object": "response",
            "created_at": int(time.time()),
            "model": request.body.get("model", "scripted"),
            "status": "incomplete" if reply.stop else "completed",
            "incomplete_details": {"reason": _STOPS[reply.stop]} if reply.stop else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": read + written,
            },
        }

    def events(self, whole: Json, reply: Reply, request: ModelRequest) -> Iterator[str]:
        started: Json = {**whole, "status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
        events: list[tuple[str, Json]] = [(name, {"response": started}) for name in ("created", "in_progress")]
        for index, item in enumerate(whole["output"]):
            events += [(name, {**data, "output_index": index}) for name, data in _item_events(item)]
        events.append((whole["status"], {"response": whole}))
        for number, (name, data) in enumerate(events):
            yield base.event({"type": f"response.{name}", "sequence_number": number, **data})

    def _items(self, body: Json) -> list[Json]:
        given = body["input"]
        items: list[Json] = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if not (previous := body.get("previous_response_id")):
            return items
        if previous not in self._conversations:
            raise Refusal(f"there is no previous response {previous!r}")
        return self._conversations[previous] + items


def _read(item: Json) -> Message | None:
    match item.get("type", "message"):
        case "message":
            return base.read_message(item["role"], item.get("content"))
        case "function_call":
            return Message("assistant", calls=[ToolUse(item["name"], item["arguments"], item.get("call_id"))])
        case "function_call_output":
            return base.read_message("tool", item["output"], item.get("call_id"))
    return None


def _as_kept(item: Json) -> Json:
    """A client cannot mend a broken call that the server keeps, so it must not be refused for one."""
    if "arguments" not in item:
        return item
    return {**item, "arguments": json.dumps(base.as_object(ToolUse(item["name"], item["arguments"]), stopped=True))}


def _write_text(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    head = {"type": "message", "id": f"msg_{uuid4().hex}", "status": "completed"}
    return {**head, "role": "assistant", "content": content}


def _write_call(call: ToolUse) -> Json:
    head = {"type": "function_call", "id": f"fc_{uuid4().hex}", "status": "completed"}
    return {**head, **base.with_id("call_id", call.id), "name": call.name, "arguments": call.arguments_text}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    place = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": {**item, "arguments": "", "status": "in_progress"}}
        for piece in base.halves(item["arguments"]):
            yield "function_call_arguments.delta", {**place, "delta": piece}
        yield "function_call_arguments.done", {**place, "name": item["name"], "arguments": item["arguments"]}
    else:
        part = item["content"][0]
        place["content_index"] = 0
        yield "output_item.added", {"item": {**item, "content": [], "status": "in_progress"}}
        yield "content_part.added", {**place, "part": {**part, "text": ""}}
        for piece in base.halves(part["text"]):
            yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
        yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**place, "part": part}
    yield "output_item.done", {"item": item}
