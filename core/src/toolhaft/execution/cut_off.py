"""Keeps a call from running if the model did not finish it, or the provider said to discard it.

Such a call's arguments are replaced by a small JSON object that the executor always refuses. Being JSON, it can be
sent back to a provider; being in the history, it still holds after a pause or a replay.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_MARK = "toolhaft_not_run"
_CUT_OFF = "The reply reached its token limit before this call was complete, so it was not run."
_DISCARDED = "The provider stopped the reply that held this call, so it was not run."
_NOT_JSON = "The arguments were not valid JSON, so the call was not run."

# The stop reasons of OpenAI, Anthropic, Gemini and Bedrock, in lower case.
_UNFINISHED = frozenset([
    "length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "continuation",
    "max_messages", "reasoning_deadline_exceeded", "server_timeout", "other",
])  # fmt: skip
_WITHDRAWN = frozenset([
    "content_filter", "incomplete", "failed", "cancelled", "error", "refusal", "schema_enforcement_failed",
    "safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "image_safety",
    "image_prohibited_content", "image_recitation", "image_other", "escalation", "model_armor", "pup_limited_disabled",
    "malformed_response", "missing_thought_signature", "malformed_function_call", "unexpected_tool_call",
    "too_many_tool_calls", "guardrail_intervened", "content_filtered", "malformed_tool_use", "malformed_model_output",
])  # fmt: skip
_decode = json.JSONDecoder(parse_constant=int).decode  # int refuses NaN


def checked_arguments(arguments: Any, stop_reason: object = None, *, last: bool = True) -> Any:
    """The arguments to run a call with, and to keep in the history: the model's own, or ones that are refused.

    Text comes back as text that is always JSON.

    Args:
        arguments: What the model sent. Give the raw text if you have it, as a framework may mend what it parses.
        stop_reason: Why the reply ended, in the provider's own word, as text or an enum member.
        last: Nothing follows the call in its reply, or that is not known. A token limit cuts only the last call.
    """
    stop = str(getattr(stop_reason, "name", stop_reason)).lower()
    reason = _DISCARDED if stop in _WITHDRAWN else _CUT_OFF if last and stop in _UNFINISHED else None
    if not isinstance(arguments, str):
        return void_arguments(reason) if reason else arguments
    if reason is None:
        with suppress(ValueError, RecursionError):
            _decode(text := arguments if arguments.strip() else "{}")
            return text
    return json.dumps(void_arguments(reason or _NOT_JSON))


def void_arguments(reason: str = _NOT_JSON) -> dict[str, str]:
    """Arguments that the executor refuses with `reason`, to put in place of those that a framework has mended."""
    return {_MARK: reason}


def void_reason(arguments: Any) -> str | None:
    """Why the call is refused, if `checked_arguments` or `void_arguments` made these arguments."""
    if not isinstance(arguments, (dict, str, Mapping)) or _MARK not in arguments:
        return None
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return str(arguments[_MARK]) if isinstance(arguments, (dict, Mapping)) and _MARK in arguments else None
