"""Keeps a call from running if its reply was cut off or withdrawn, which ADK records and then ignores."""

from __future__ import annotations

from typing import Any

from google.adk.agents.context import Context
from google.genai import types

from toolhaft.execution import checked_arguments


def unless_cut_off(arguments: Any, native: Context) -> Any:
    call_id = native.function_call_id
    for event in reversed(native.session.events):
        calls = event.get_function_calls() if event.author == native.agent_name else []
        if any(call.id == call_id for call in calls):
            # ADK's word for a reply that failed, was cancelled or is incomplete for a reason it does not know.
            stop_reason = "failed" if event.finish_reason == types.FinishReason.OTHER else event.finish_reason
            return checked_arguments(arguments, stop_reason, last=calls[-1].id == call_id)
    return arguments
