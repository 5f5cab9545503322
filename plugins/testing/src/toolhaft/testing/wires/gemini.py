"""Gemini's generateContent."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from pydantic.alias_generators import to_snake

from toolhaft.testing.request import Attachment, Message, ModelRequest, OfferedTool
from toolhaft.testing.rules import Refusal
from toolhaft.testing.script import Reply, ToolUse
from toolhaft.testing.wires import base
from toolhaft.testing.wires.base import Json

_STOPS = {None: "STOP", "token_limit": "MAX_TOKENS", "discarded": "SAFETY"}


class GeminiWire:
    def messages(self, body: Json) -> list[Message]:
        instruction = _get(body, "systemInstruction")
        messages = [_read_parts("system", instruction["parts"])] if instruction else []
        for content in body["contents"]:
            if not content.get("parts"):
                raise Refusal("a content has no parts")
            message = _read_parts("assistant" if content.get("role") == "model" else "user", content["parts"])
            if message.calls and (not messages or messages[-1].role not in ("user", "tool")):
                raise Refusal("a function call turn must come straight after a user turn or a function response turn")
            results = [_read_result(found) for part in content["parts"] if (found := _get(part, "functionResponse"))]
            if results and len(results) != len(messages[-1].calls if messages else ()):
                raise Refusal("a turn must hold as many results as the turn before it holds calls")
            messages += results + ([message] if len(results) < len(content["parts"]) else [])
        return messages

    def tools(self, body: Json) -> list[OfferedTool]:
        return [
            OfferedTool(each["name"], each.get("description", ""), _schema_of(each))
            for tool in body.get("tools") or ()
            for each in _get(tool, "functionDeclarations") or ()
        ]

    def whole(self, reply: Reply, request: ModelRequest) -> Json:
        parts: list[Json] = [{"text": reply.text}] if reply.text or not reply.calls else []
        for call in reply.calls:
            made = {**base.with_id("id", call.id), "name": call.name, "args": base.as_object(call, bool(reply.stop))}
            parts.append({"functionCall": made})
        read, written = base.count_input(request), base.count_output(reply)
        return {
            "responseId": uuid4().hex,
            "modelVersion": "scripted",
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": _STOPS[reply.stop]}],
            "usageMetadata": {
                "promptTokenCount": read,
                "candidatesTokenCount": written,
                "totalTokenCount": read + written,
            },
        }

    def events(self, whole: Json, reply: Reply, request: ModelRequest) -> Iterator[str]:
        """Text comes in pieces and each call whole. Only the last chunk says why the reply ended."""
        [candidate] = whole["candidates"]
        pieces = [{"text": piece} for piece in base.halves(reply.text)]
        pieces += [part for part in candidate["content"]["parts"] if "functionCall" in part]
        for piece in pieces[:-1]:
            yield base.event({**whole, "candidates": [{"content": {"role": "model", "parts": [piece]}}]})
        ending = {**candidate, "content": {"role": "model", "parts": pieces[-1:] or [{"text": ""}]}}
        yield base.event({**whole, "candidates": [ending]})


def _get(item: Json, key: str) -> Any:
    """The API takes either spelling of a key."""
    return item.get(key, item.get(to_snake(key)))


def _schema_of(declaration: Json) -> Json:
    return _get(declaration, "parametersJsonSchema") or declaration.get("parameters") or {}


def _read_parts(role: str, parts: list[Json]) -> Message:
    calls = [found for part in parts if (found := _get(part, "functionCall"))]
    return Message(
        role,
        "\n".join(part["text"] for part in parts if "text" in part and not part.get("thought")),
        [_attachment(blob) for part in parts if (blob := _get(part, "inlineData"))],
        [ToolUse(call["name"], call.get("args", {}), call.get("id")) for call in calls],
    )


def _attachment(blob: Json) -> Attachment:
    media_type, data = _get(blob, "mimeType"), base64.b64encode(base64.urlsafe_b64decode(blob.get("data", "")))
    return Attachment("image" if media_type.startswith("image/") else "file", media_type, data.decode())


def _read_result(result: Json) -> Message:
    """A response must be an object, so text under its only key is read as that text."""
    match list(result["response"].values()):
        case [str(text)]:
            pass
        case _:
            text = json.dumps(result["response"], ensure_ascii=False)
    return Message("tool", text, _read_parts("tool", result.get("parts") or []).attachments, call_id=result.get("id"))
