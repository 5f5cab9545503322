"""Lets a tool pause for its own reasons in a call that our confirmation has resumed.

ADK shows the client a tool's request for a confirmation or a credential only on the call's first run. After our pause,
the tool's own first run is the call's second.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

from google.adk.agents import InvocationContext
from google.adk.agents.context import Context
from google.adk.events import Event
from google.adk.flows.llm_flows.tools import _confirmation, _functions

from toolhaft.execution import wrap_member
from toolhaft.integrations.adk.supported import SUPPORTED

_waiting: ContextVar[list[str | None]] = ContextVar("toolhaft_adk_waiting")


@cache
def watch_resumed_calls() -> None:
    wrap_member(_confirmation._RequestConfirmationLlmRequestProcessor, "run_async", _resume, supported=SUPPORTED)


def note_wait(native: Context) -> None:
    """The call now waits for the client: for a confirmation, a credential, or a long-running tool's result."""
    _waiting.get([]).append(native.function_call_id)


async def _resume(
    original: Callable[..., Any], processor: Any, invocation: InvocationContext, *args: Any
) -> AsyncGenerator[Event, None]:
    waiting: list[str | None] = []
    token = _waiting.set(waiting)
    try:
        responses: list[Event] = [event async for event in original(processor, invocation, *args)]
    finally:
        _waiting.reset(token)
    for response in responses:
        for request in _requests(invocation, response, waiting) if waiting else ():
            yield request
        yield response
    if waiting:
        invocation.end_invocation = True


def _requests(invocation: InvocationContext, response: Event, waiting: list[str | None]) -> list[Event]:
    events = reversed(invocation.session.events)
    made = next(event for event in events if any(call.id in waiting for call in event.get_function_calls()))
    credentials = _functions.generate_auth_event(invocation, response)
    confirmations = _functions.generate_request_confirmation_event(invocation, made, response)
    return [request for request in (credentials, confirmations) if request]
