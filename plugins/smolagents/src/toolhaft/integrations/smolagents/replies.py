"""Keeps a call from running if its reply ended early.

smolagents never asks why a reply ended, drops the reason from a stream, and closes a code block that was cut off.
Its callbacks come only after a step, so this wraps the step and the models' streams.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import smolagents  # type: ignore[import-untyped]
from smolagents.memory import ToolCall  # type: ignore[import-untyped]
from toolhaft.execution import checked_arguments, stop_reason_of, void_arguments, void_reason, wrap_member
from toolhaft.integrations.smolagents.stack import SUPPORTED

_REFUSED = "__toolhaft_refused__"


@dataclass
class _EarlyEnd(smolagents.ChatMessageStreamDelta):  # type: ignore[misc]
    """An empty last piece of a stream, which says why it stopped."""

    reason: str | None = None


def check_replies() -> None:
    for agent in (smolagents.ToolCallingAgent, smolagents.CodeAgent):
        wrap_member(agent, "_step_stream", _checked_step, supported=SUPPORTED)
    for model in (smolagents.OpenAIModel, smolagents.LiteLLMModel, smolagents.InferenceClientModel):
        wrap_member(model, "generate_stream", _with_early_end, supported=SUPPORTED)


def refused_in(variables: dict[str, Any] | None) -> Any:
    """Arguments that the executor refuses, if the code with these variables came from a reply that ended early."""
    return variables and variables.get(_REFUSED)


def _with_early_end(generate: Callable[..., Iterator[Any]], model: Any, *args: Any, **options: Any) -> Iterator[Any]:
    stop = None

    def request(*args: Any, **options: Any) -> Iterator[Any]:
        nonlocal stop
        for event in model.retryer(*args, **options):
            stop = stop_reason_of(event) or stop
            yield event

    watched = copy(model)  # other threads may share the model
    watched.retryer = request
    yield from generate(watched, *args, **options)
    if void_reason(checked_arguments({}, stop)):
        yield _EarlyEnd(reason=stop)


def _checked_step(run_step: Callable[..., Iterator[Any]], agent: Any, step: Any) -> Iterator[Any]:
    """A step announces each call, or its code, before it runs any."""
    stop = None
    for event in run_step(agent, step):
        if isinstance(event, _EarlyEnd):
            stop = event.reason
            continue
        if isinstance(event, ToolCall):
            _check(event, agent, step.model_output_message, stop or stop_reason_of(step.model_output_message.raw))
        yield event


def _check(call: ToolCall, agent: Any, reply: Any, stop: str | None) -> None:
    if isinstance(agent, smolagents.CodeAgent):
        variables = getattr(agent.python_executor, "state", {})
        variables.pop(_REFUSED, None)
        if refused := checked_arguments({}, stop):
            variables[_REFUSED] = refused
    elif hasattr(agent.tools.get(call.name), "__bridge__"):
        if refused := checked_arguments({}, stop, last=not reply.tool_calls or call.id == reply.tool_calls[-1].id):
            call.arguments = refused
        elif call.arguments in ([], 0):  # smolagents would run these as {}
            call.arguments = void_arguments("The arguments must be a JSON object.")
