"""Reads what `checked_arguments` needs out of a provider's own reply, where a framework passes only that on."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from toolhaft.execution.cut_off import checked_arguments, void_arguments

# OpenAI's Chat Completions and Responses, Anthropic, Gemini, Bedrock and Ollama. The more exact word comes first.
_PLACES: tuple[tuple[str | int, ...], ...] = (
    ("choices", 0, "finish_reason"),
    ("incomplete_details", "reason"), ("response", "incomplete_details", "reason"), ("response", "status"),
    ("stop_reason",), ("delta", "stop_reason"), ("message", "stop_reason"),
    ("candidates", 0, "finish_reason"), ("candidates", 0, "finishReason"), ("finish_reason",),
    ("stopReason",), ("messageStop", "stopReason"), ("done_reason",), ("status",),
)  # fmt: skip


def stop_reason_of(reply: Any) -> str | None:
    """Why a provider's reply ended, if it says. It may be whole or one event of a stream, an SDK's object or JSON."""
    for place in _PLACES:
        found = reply
        for key in place:
            if isinstance(key, int):
                found = found[key] if isinstance(found, list) else None
            else:
                found = found.get(key) if isinstance(found, dict) else getattr(found, key, None)
            if not found:
                break
        else:
            return str(getattr(found, "name", found))
    return None


def checked_object(arguments: Any, stop_reason: object = None, *, last: bool = True) -> Any:
    """`checked_arguments` for a framework that would raise on JSON text that is no object, or run it as `{}`."""
    checked = checked_arguments(arguments, stop_reason, last=last)
    if isinstance(checked, str) and not checked.lstrip().startswith("{"):
        return json.dumps(void_arguments("The arguments must be a JSON object."))
    return checked


def arguments_in(text: str) -> Any:
    """The JSON object that the first brace of `text` opens, as after ReAct's "Action Input:". None if it is broken."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    return None
