"""The requests that providers refuse."""

from __future__ import annotations

import base64
import json
import re
import struct

from toolhaft.testing.request import Attachment, ModelRequest
from toolhaft.testing.script import ToolUse
from toolhaft.testing.tool_rules import faults_in_tools

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
}
# In characters of base64. Each is the lowest limit that its providers have published.
_LARGEST_IMAGE = {"anthropic": 5 * 2**20, "count_tokens": 5 * 2**20}
_LARGEST_ELSEWHERE = 20 * 2**20
_ANTHROPIC_LONGEST_SIDE = 8000


class Refusal(Exception):
    """Answered with HTTP 400."""


def check(request: ModelRequest) -> None:
    if not request.messages:
        raise Refusal("the request has no messages")
    if fault := next(faults_in_tools(request), None):
        raise Refusal(fault)
    for image in request.images:
        if image.media_type:  # one that is sent by its address has none
            _check_image(image, request.wire)
    # Responses pairs by id alone; the other wires want the results straight after their calls.
    adjacent = request.wire != "openai_responses"
    waiting: list[str] = []
    for index, message in enumerate(request.messages):
        if message.role == "tool":
            if (message.call_id or "") not in waiting:
                raise Refusal(f"message {index} is a result for {message.call_id!r}, which is no open call")
            waiting.remove(message.call_id or "")
        elif waiting and adjacent:
            break
        for call in message.calls:
            _check_arguments(call, request.wire)
        waiting += [call.id or "" for call in message.calls]
    if waiting:
        raise Refusal(f"these tool calls are not followed by their results: {waiting}")


def _check_arguments(call: ToolUse, wire: str) -> None:
    if wire not in ("openai_chat", "openai_responses") and not isinstance(call.arguments, dict):
        raise Refusal(f"the input of the call {call.id!r} in the history is not an object")
    # llama.cpp's server parses every call in the history for its chat template.
    try:
        json.loads(call.arguments_text, parse_constant=int)  # int refuses NaN
    except ValueError:
        raise Refusal(f"the arguments of the call {call.id!r} in the history are not JSON") from None


def _check_image(image: Attachment, wire: str) -> None:
    if not image.data:
        raise Refusal("an image is empty")
    if len(image.data) > (largest := _LARGEST_IMAGE.get(wire, _LARGEST_ELSEWHERE)):
        raise Refusal(f"an image takes {len(image.data)} characters of base64, and at most {largest} are allowed")
    if wire == "gemini":
        if image.media_type not in ("image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"):
            raise Refusal(f"an image cannot be of type {image.media_type}")
        return
    if image.media_type not in _SIGNATURES:
        raise Refusal(f"an image cannot be of type {image.media_type}")
    if wire in _LARGEST_IMAGE:
        head = base64.b64decode(image.data[:32])
        if not re.match(_SIGNATURES[image.media_type], head):
            raise Refusal(f"an image is labelled {image.media_type}, and its bytes are not")
        if head[12:16] == b"IHDR" and max(struct.unpack(">II", head[16:24])) > _ANTHROPIC_LONGEST_SIDE:
            raise Refusal(f"an image has a side of more than {_ANTHROPIC_LONGEST_SIDE} pixels")
