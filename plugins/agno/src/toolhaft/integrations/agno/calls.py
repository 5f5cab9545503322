"""A call as the model made it. Agno hands a tool a rewritten copy, so the original is read from the messages."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from agno.models.message import Message
from agno.tools.function import FunctionCall
from toolhaft import ToolContext
from toolhaft.integrations.agno.internals import run_context_of
from toolhaft.tools import Place

TARGET = "agno"
_REWRITTEN = {"none": None, "null": None, "true": True, "false": False}


class Original(NamedTuple):
    place: Place | None = None
    arguments: Any = None

    def restore(self, arguments: Mapping[str, Any] | None) -> dict[str, Any]:
        """Undo Agno's reading of "None" and "true" as constants, and keep any change that a hook has made."""
        given = dict(arguments or {})
        if not any(value is None or isinstance(value, bool) for value in given.values()):
            return given
        try:
            sent = json.loads(self.arguments).items()
        except (ValueError, TypeError, AttributeError):
            return given
        for name, text in sent:
            if isinstance(text, str) and name in given and _REWRITTEN.get(text.strip().lower(), ...) is given[name]:
                given[name] = text
        return given


class Located(NamedTuple):
    """A `FunctionCall` whose place is already known."""

    call: FunctionCall
    place: Place | None


def namesakes(messages: Sequence[Message] | None, call_id: str | None, name: str | None) -> tuple[list[Original], int]:
    """The calls with this id and name in the model's newest turn, and how many of them have a result."""
    answered = 0
    for message in reversed(messages or ()):
        if message.tool_calls and message.role != "tool":
            return [
                Original((message.id, index), call["function"].get("arguments"))
                for index, call in enumerate(message.tool_calls)
                if call.get("id") == call_id and call.get("function", {}).get("name") == name
            ], answered
        answered += message.tool_call_id == call_id and message.tool_name == name
    return [], 0


def context_of(call: FunctionCall, place: Place | None) -> ToolContext:
    run = run_context_of(call.function)
    if run is None:
        return ToolContext(call_id=call.call_id, extras={TARGET: call})
    return ToolContext(
        run_id=run.run_id,
        call_id=call.call_id,
        thread_id=run.session_id,
        place=place,
        user=run.user_id,
        metadata=run.metadata or {},
        configurable=run.dependencies or {},
        state=run.session_state,
        extras={TARGET: call, "agno_run": run},
    )
