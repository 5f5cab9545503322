"""Checks the calls in a model's reply before a module runs them.

DSPy mends what is not JSON, so that `{"days": 3`, cut short from 365, would run with 3. Its callbacks see a reply
only after that, so this wraps the repair and the adapter's reading of a reply.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import dspy  # type: ignore[import-untyped]
from toolhaft.execution import (
    arguments_in,
    checked_arguments,
    checked_object,
    stop_reason_of,
    void_arguments,
    void_reason,
    wrap_member,
)
from toolhaft.integrations.dspy.internals import SUPPORTED, lm15_boundary, response_text

_BROKEN = "toolhaft_broken_calls"
_ARGUMENTS_KEY = re.compile(r'"(?:args|arguments)"\s*:\s*(?=\{)')
_offered: ContextVar[frozenset[str]] = ContextVar("toolhaft_dspy_offered", default=frozenset())
_stopped: ContextVar[tuple[Any, dict[str, Any]] | None] = ContextVar("toolhaft_dspy_stopped", default=None)
"""The outputs of the latest reply, after the arguments that refuse a call, if it ended early."""


def check_replies() -> None:
    wrap_member(lm15_boundary, "repair_tool_arguments", _note_broken_calls, supported=SUPPORTED)
    wrap_member(dspy.Adapter, "_call_preprocess", _note_offer, supported=SUPPORTED)
    wrap_member(dspy.Adapter, "_call_postprocess", _checked_outputs, supported=SUPPORTED)


def unless_stopped(arguments: dict[str, Any]) -> Any:
    """Refuses a call that came out of a stopped reply by another way than `ToolCalls`: as a dict, or in RLM's code."""
    if stopped := _stopped.get():
        refused, outputs = stopped
        in_code = any(isinstance(module, dspy.RLM) for module in dspy.settings.caller_modules or ())
        if (in_code and "code" in outputs) or arguments in outputs.values():
            return refused
    return arguments


def _broken_ids(sent: Iterable[tuple[Any, Any, Any]]) -> list[Any]:
    return [call_id for call_id, _, text in sent if void_reason(checked_object(text))]


def _note_broken_calls(repair: Callable[..., Any], response: Any, raw_arguments: Iterable[Any] | None = None) -> Any:
    """A streamed reply does not keep the model's own text. The note lasts in DSPy's cache too."""
    sent = None if raw_arguments is None else list(raw_arguments)
    response = repair(response, sent)
    if broken := _broken_ids(sent or ()):
        return replace(response, provider_data={**(response.provider_data or {}), _BROKEN: broken})
    return response


def _note_offer(
    prepare: Callable[..., Any], adapter: Any, lm: Any, options: Any, signature: Any, inputs: dict[str, Any]
) -> Any:
    given = [each for value in inputs.values() for each in (value if isinstance(value, list) else [value])]
    _offered.set(frozenset(each.name for each in given if isinstance(each, dspy.Tool) and hasattr(each, "_bridge")))
    return prepare(adapter, lm, options, signature, inputs)


def _checked_outputs(
    read: Callable[..., Any], adapter: Any, processed: Any, signature: Any, responses: list[Any]
) -> list[dict[str, Any]]:
    values: list[dict[str, Any]] = read(adapter, processed, signature, responses)
    _stopped.set(None)
    for outputs, response in zip(values, responses, strict=True):
        # DSPy's own reason is "tool_call" for any reply that holds one.
        stop = stop_reason_of(response.provider_data) or response.finish_reason
        if void_reason(refused := checked_arguments({}, stop)):
            _stopped.set((refused, outputs))
        for output in outputs.values():
            if isinstance(output, dspy.ToolCalls) and _offered.get():
                _check_calls(output.tool_calls, response, stop)
    return values


def _check_calls(calls: list[Any], response: Any, stop: str) -> None:
    data = response.provider_data or {}
    broken = [*data.get(_BROKEN, ()), *_broken_ids(lm15_boundary._raw_tool_arguments(data))]
    text = "" if response.tool_calls else response_text(response) or ""
    # A model with no function calling writes the calls as text. DSPy mends them if that is JSON, and never as XML.
    written = [arguments_in(text[key.end() :]) for key in _ARGUMENTS_KEY.finditer(text)]
    is_json = "{" in text and "<args>" not in text
    for call in calls:
        if call.name in _offered.get():
            mended = call.id in broken or (is_json and call.args not in (written or [{}]))
            call.args = checked_arguments(void_arguments() if mended else call.args, stop, last=call is calls[-1])
