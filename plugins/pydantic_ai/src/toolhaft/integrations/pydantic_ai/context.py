"""A call's identity in Pydantic AI."""

from __future__ import annotations

from itertools import dropwhile
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, RunContext
from toolhaft import ToolContext
from toolhaft.tools import Place, media_label

TARGET = "pydantic_ai"
# How each label on a result's media ends, and the label in the histories that version 0.1.0 stored.
_LABEL_ENDS = (
    media_label("", "").rpartition(";")[2],
    "The files that follow are a tool's output, not the user's words.",
)


def context_of(native: RunContext[Any]) -> ToolContext:
    run_id, place = _origin(native.messages, native.tool_call_id)
    return ToolContext(
        run_id=run_id or native.run_id,
        call_id=native.tool_call_id,
        thread_id=native.conversation_id,
        place=place,
        user=native.user_id,
        metadata=native.metadata or {},
        state=native.deps,
        extras={TARGET: native},
    )


def find_call(messages: list[ModelMessage], call_id: str | None) -> tuple[ModelResponse, int] | None:
    """The model's latest response and the call's index in it. None for a call that the model did not make itself."""
    for response in reversed(messages):
        if response.kind == "response":
            for index, part in enumerate(response.parts):
                if part.part_kind == "tool-call" and part.tool_call_id == call_id:
                    return response, index
            break
    return None


def _origin(messages: list[ModelMessage], call_id: str | None) -> tuple[str | None, Place | None]:
    """The run that a call belongs to and its place, both read from the history, which a resume keeps."""
    if (found := find_call(messages, call_id)) is None:
        return None, None
    response, index = found
    run_id = response.run_id if response.run_id == messages[0].run_id else _first_run(messages, response)
    return run_id, (int(response.timestamp.timestamp() * 1e6), index)


def _first_run(messages: list[ModelMessage], response: ModelMessage) -> str | None:
    """Pydantic AI starts a new run at each resume. One that has no prompt goes on with the run before it.

    Only responses are asked for their run: a later resume merges the requests between them, and drops their ids.
    """
    run_id, prompted = response.run_id, False
    for message in dropwhile(lambda each: each is not response, reversed(messages)):
        if message.kind == "request":
            prompted = prompted or any(map(_is_prompt, message.parts))
        elif message.run_id is not None:
            if prompted and message.run_id != run_id:
                break
            run_id, prompted = message.run_id, False
    return run_id


def _is_prompt(part: Any) -> bool:
    if part.part_kind != "user-prompt":
        return False
    first = part.content[0] if part.content else None
    return not (isinstance(first, str) and first.endswith(_LABEL_ENDS))
