"""The requests that providers refuse."""

from __future__ import annotations

import json
import re

from toolhaft.testing.request import ModelRequest
from toolhaft.testing.script import ToolUse

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Refusal(Exception):
    """Answered with HTTP 400."""


def check(request: ModelRequest) -> None:
    if not request.messages:
        raise Refusal("the request has no messages")
    for tool in request.tools:
        if not _TOOL_NAME.fullmatch(tool.name):
            raise Refusal(f"the tool name {tool.name!r} does not match {_TOOL_NAME.pattern}")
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
