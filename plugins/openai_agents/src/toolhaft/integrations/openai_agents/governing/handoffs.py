"""A handoff. The SDK cannot pause one, so the model reads whatever keeps it from happening."""

from __future__ import annotations

import json
from contextvars import ContextVar
from copy import copy
from functools import partial
from inspect import isawaitable
from typing import Any

from agents import Handoff, RunContextWrapper

from toolhaft.execution import NativeBridge, NativeTool, Reading
from toolhaft.integrations.openai_agents.context import UpcomingCall
from toolhaft.integrations.openai_agents.cut_off import watch_models
from toolhaft.integrations.openai_agents.governing.internals import target_of

_message: ContextVar[str] = ContextVar("toolhaft_transfer_message")
"""What the model is to read of the handoff just made, which the SDK asks for next, in the same task."""


class _NoTransfer(Exception):
    """Its message is what the model reads."""


def adopt(handoff: Handoff[Any, Any]) -> NativeTool:
    return NativeTool(
        name=handoff.tool_name,
        description=handoff.tool_description,
        # With no input type, the SDK ignores whatever the model sends.
        schema=handoff.input_json_schema
        if handoff.input_json_schema.get("properties")
        else {"additionalProperties": True},
        governed=partial(_governed, handoff),
        run=lambda arguments, ctx: None,
        read=partial(_read, handoff),
        signals=(_NoTransfer,),
        needs=["on_invoke_handoff"],
    )


def _read(handoff: Handoff[Any, Any], output: Any) -> Reading:
    if isinstance(output, _NoTransfer):
        return Reading(str(output), failed=True)
    # A replay can go only to the agent that the handoff names for certain.
    return Reading(handoff.get_transfer_message(output), effect=None if output is target_of(handoff) else "handoff")


class HandoffInvoker:
    """The callback of one governed handoff."""

    def __init__(self, bridge: NativeBridge, handoff: Handoff[Any, Any]) -> None:
        self.bridge, self._handoff = bridge, handoff

    async def __call__(self, run: RunContextWrapper[Any], arguments: str | None = None) -> Any:
        # The SDK does not show the call's id, and makes at most one handoff in a turn.
        call = UpcomingCall(run, f"handoff in turn {run.usage.requests}")
        result, agent, _ = await self.bridge.call(arguments or "{}", call, partial(self._proceed, run))
        if isinstance(agent, _NoTransfer) and result.error:
            raise _NoTransfer(result.error.message)
        if result.ok and result.replayed and (target := target_of(self._handoff)):
            agent = target if result.value == self._handoff.get_transfer_message(target) else None
        if result.error or agent is None:
            raise _NoTransfer(result.text)
        _message.set(result.text)
        return agent

    async def _proceed(self, run: RunContextWrapper[Any], arguments: dict[str, Any]) -> Any:
        try:
            return await self._handoff.on_invoke_handoff(run, json.dumps(arguments, ensure_ascii=False))
        except Exception as error:
            if self._handoff.failure_error_function is None:
                raise
            text = self._handoff.failure_error_function(run, error)
            raise _NoTransfer(await text if isawaitable(text) else text) from error


def _governed(handoff: Handoff[Any, Any], bridge: NativeBridge) -> Handoff[Any, Any]:
    watch_models()
    twin = copy(handoff)
    twin.on_invoke_handoff, twin.failure_error_function = HandoffInvoker(bridge, handoff), _text_of
    vars(twin).update(spec=bridge.spec, get_transfer_message=lambda agent: _message.get())
    return twin


def _text_of(run: RunContextWrapper[Any], error: Exception) -> str:
    if not isinstance(error, _NoTransfer):
        raise error
    return str(error)
