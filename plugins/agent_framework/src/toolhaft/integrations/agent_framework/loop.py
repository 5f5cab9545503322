"""Wrappers around two steps of Agent Framework's tool loop: the start of a run, and the handling of a model's reply.

Its middleware is for the user to add, and a tool is told nothing of the reply that called it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agent_framework import ChatResponse, Content, Message, _tools
from toolhaft.execution import Bridge, checked_arguments, stop_reason_of, void_reason, wrap_member
from toolhaft.integrations.agent_framework.internals import SUPPORTED, UncheckedTool
from toolhaft.integrations.agent_framework.open_calls import close_open_calls, note_open_calls, repeat_late_calls

_loops_around: ContextVar[int] = ContextVar("toolhaft_agent_framework_loops", default=0)
_not_pausing: ContextVar[frozenset[str]] = ContextVar("toolhaft_agent_framework_unpaused", default=frozenset())


def watch_loop() -> None:
    wrap_member(_tools, "_resolve_approval_responses", _start_run, supported=SUPPORTED)
    wrap_member(_tools, "_process_model_function_calls", _handle_reply, supported=SUPPORTED)


def in_sub_agent() -> bool:
    """Whether the call that is being handled is that of an agent which runs inside another's tool."""
    return _loops_around.get() > 1


def may_pause_now(name: str) -> bool:
    return name not in _not_pausing.get()


async def _start_run(start: Callable[..., Any], **step: Any) -> Any:
    messages, bridges = step["prepared_messages"], _bridges_by_name(step["options"])
    if any(bridges.values()):
        # A streamed run's history is built from its chunks, so it has the arguments as they were before the check.
        for call in _calls_to_check(messages, bridges):
            _check(call, None, last=False)
    session = step["invocation_session"] if any(bridges.values()) else None
    if session:
        await close_open_calls(messages, bridges, session, step["options"])
    with _running_calls(()):
        outcome = await start(**step)
    if session:
        await repeat_late_calls(messages, bridges, session)
    return outcome


async def _handle_reply(handle: Callable[..., Any], **step: Any) -> Any:
    reply, bridges = step["response"], _bridges_by_name(step["options"])
    calls = _calls_to_check(reply.messages, bridges) if any(bridges.values()) else []
    if calls:
        last = _calls_in(reply.messages)[-1]
        for reason in _stop_reasons(reply):
            for call in calls:
                _check(call, reason, last=call is last)
    # A call that is refused anyway needs no approval. Nothing can resume a sub-agent, so its executor's port is asked.
    nested, runnable = _loops_around.get() > 0, {call.name for call in calls if not void_reason(call.arguments)}
    unpaused = [
        name
        for name, bridge in bridges.items()
        if bridge and (name not in runnable or (nested and bridge.executor.approval))
    ]
    with _running_calls(unpaused):
        outcome = await handle(**step)
    if calls:
        note_open_calls(reply, step["invocation_session"])
    return outcome


@contextmanager
def _running_calls(not_pausing: Iterable[str]) -> Iterator[None]:
    depth, names = _loops_around.set(_loops_around.get() + 1), _not_pausing.set(frozenset(not_pausing))
    try:
        yield
    finally:
        _not_pausing.reset(names)
        _loops_around.reset(depth)


def _bridges_by_name(options: Mapping[str, Any] | None) -> dict[str, Bridge | None]:
    """The run's tools. One that is not ours has no bridge."""
    tools = _tools._get_tool_map(_tools._extract_tools(options) or [])  # type: ignore[arg-type]
    return {name: tool.bridge if isinstance(tool, UncheckedTool) else None for name, tool in tools.items()}


def _calls_in(messages: Iterable[Message]) -> list[Content]:
    return [content for message in messages for content in message.contents if content.type == "function_call"]


def _calls_to_check(messages: Iterable[Message], bridges: Mapping[str, Bridge | None]) -> list[Content]:
    """The calls of our tools, and those of invented names, which are sent back to the provider too."""
    local = [call for call in _calls_in(messages) if _tools._is_actionable_function_call(call)]
    return [call for call in local if bridges.get(call.name or "", True)]


def _check(call: Content, stop_reason: object, *, last: bool) -> None:
    call.arguments = checked_arguments("" if call.arguments is None else call.arguments, stop_reason, last=last)


def _stop_reasons(reply: ChatResponse[Any]) -> list[object]:
    """The framework's own word, and the provider's, of which the framework knows only some."""
    raw = reply.raw_representation
    last_events = raw[-2:] if isinstance(raw, list) else [raw]  # a stream may end with an event for its usage
    return [reply.finish_reason, *map(stop_reason_of, last_events)]
