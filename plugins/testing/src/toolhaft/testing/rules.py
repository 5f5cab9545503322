"""The requests that providers refuse."""

from __future__ import annotations

import re

from toolhaft.testing.request import ModelRequest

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
        waiting += [call.id or "" for call in message.calls]
    if waiting:
        raise Refusal(f"these tool calls are not followed by their results: {waiting}")
