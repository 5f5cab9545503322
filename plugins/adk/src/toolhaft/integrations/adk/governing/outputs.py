"""What a native tool's call comes to: its response, and what it has done through its context."""

from __future__ import annotations

import inspect
import json
from dataclasses import dataclass, field, replace
from typing import Any

from google.adk.agents.context import Context
from google.adk.events import EventActions
from google.genai import types

from toolhaft import File, Image
from toolhaft.execution import Outcome, Reading
from toolhaft.integrations.adk.responses import respond

_STEERING = ("transfer_to_agent", "transfer_reason", "escalate", "skip_summarization", "route")
"""The actions that a replay takes again."""


@dataclass
class Output:
    response: Any
    failed: bool = False
    steering: dict[str, Any] = field(default_factory=dict)
    effect: str | None = None

    def with_actions(self, actions: EventActions, earlier_state: dict[str, Any]) -> Output:
        self.steering = {name: value for name in _STEERING if (value := getattr(actions, name)) is not None}
        # The state may hold credentials, so it is never recorded, and a replay cannot change it again.
        if actions.artifact_delta or any(
            earlier_state.get(key, self) is not it for key, it in actions.state_delta.items()
        ):
            self.effect = "change of state" + " and its transfer" * bool(actions.transfer_to_agent or actions.escalate)
        return self


def read(output: Output) -> Reading:
    response = output.response
    if inspect.isasyncgen(response):
        return Reading("The tool is streaming to a live session.", effect="stream")
    is_error = isinstance(response, dict) and any(map(response.get, ("error", "isError", "is_error")))
    if output.failed or is_error:
        return Reading(json.dumps(response, ensure_ascii=False, default=str), failed=True)
    return Reading(_with_files(response), output.steering or None, effect=output.effect)


def answer(outcome: Outcome, native: Context) -> Any:
    """What ADK is to get from the call."""
    result, output, is_unchanged = outcome
    if is_unchanged or (output and inspect.isasyncgen(output.response)):
        return output.response
    if result.replayed and result.ok:
        for name in _STEERING:
            if name in (result.artifact or ()):
                setattr(native.actions, name, result.artifact[name])
    response = respond(replace(result, artifact=None), native)
    # Callbacks and later nodes read a response's own keys, so an object stays one.
    if result.ok and isinstance(result.value, dict) and not result.parts and (own := _as_object(result)):
        return own
    return response


def _as_object(result: Any) -> dict[str, Any] | None:
    notes = "".join(f"\n\n[{note}]" for note in result.notes)
    try:
        body = json.loads(result.text.removesuffix(notes))
    except ValueError:  # it was cut to the size limit
        return None
    return (body | {"toolhaft_note": notes.strip()} if notes else body) if isinstance(body, dict) else None


def _with_files(value: Any) -> Any:
    if isinstance(value, types.Part) and (blob := value.inline_data) and blob.data and blob.mime_type:
        return (Image if blob.mime_type.startswith("image/") else File)(blob.data, blob.mime_type)
    if isinstance(value, dict):
        return {key: _with_files(item) for key, item in value.items()}
    return [_with_files(item) for item in value] if isinstance(value, list | tuple) else value
