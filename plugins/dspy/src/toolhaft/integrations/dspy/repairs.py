"""DSPy mends arguments that are not JSON, so that `{"days": 3`, cut short from 365, would run with 3."""

from __future__ import annotations

import json
from typing import Any

import dspy  # type: ignore[import-untyped]
from toolhaft.integrations.dspy.internals import raw_tool_arguments

# Threads that share a module share its history.
_REPLIES_SEARCHED = 64


def as_sent(name: str, arguments: dict[str, Any]) -> Any:
    """The model's own text if DSPy had to mend it, which the executor then refuses. Otherwise `arguments`."""
    modules = dspy.settings.caller_modules
    for entry in reversed(modules[-1].history[-_REPLIES_SEARCHED:] if modules else ()):
        reply = entry.get("response")
        for call in getattr(reply, "tool_calls", None) or ():
            if call.name == name and call.input == arguments:
                return _broken_text(reply, call) or arguments
    return arguments


def _broken_text(reply: Any, call: Any) -> str | None:
    sent = [text for call_id, _, text in raw_tool_arguments(reply.provider_data or {}) if call_id == call.id]
    if not sent:
        # A streamed reply keeps no text, but it says when it ran out of tokens.
        cut = reply.finish_reason == "length" and call is reply.tool_calls[-1]
        return json.dumps(call.input).removesuffix("}") if cut else None
    try:
        if isinstance(sent[0], str) and sent[0].strip():
            json.loads(sent[0])
    except ValueError:
        return str(sent[0])
    return None
