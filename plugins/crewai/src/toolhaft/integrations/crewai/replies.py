"""Checks the calls in a model's reply before CrewAI runs them.

CrewAI's hooks are not shown a reply that holds calls, and its event handlers run later, in another thread. So this
wraps the methods with which a model reports its reply, and the one that reads a call out of text.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from crewai import LLM, BaseLLM
from crewai.agents.constants import ACTION_INPUT_REGEX
from crewai.tools.tool_calling import ToolCalling
from crewai.tools.tool_usage import ToolUsage
from crewai.utilities.agent_utils import extract_tool_call_info
from crewai.utilities.string_utils import sanitize_tool_name
from toolhaft.execution import (
    Bridge,
    arguments_in,
    checked_arguments,
    checked_object,
    void_arguments,
    void_reason,
    wrap_member,
)

SUPPORTED = "crewai>=1.15.44,<1.16"
_STOPPED_TEXTS_KEPT = 1000
_stopped_texts: dict[tuple[int, str], str] = {}
"""Why a text reply to an agent ended early, until the call in it is read."""
_streamed: ContextVar[dict[str, str]] = ContextVar("toolhaft_crewai_streamed")
"""The model's own text for each call of the reply that is being streamed."""


def check_replies() -> None:
    wrap_member(BaseLLM, "_emit_call_completed_event", _checked_reply, supported=SUPPORTED)
    wrap_member(BaseLLM, "_emit_stream_chunk_event", _note_piece, supported=SUPPORTED)
    wrap_member(LLM, "_handle_emit_call_events", _checked_reply, supported=SUPPORTED)
    wrap_member(ToolUsage, "parse_tool_calling", _checked_action, supported=SUPPORTED)


def _is_ours(tool: Any) -> bool:
    return isinstance(getattr(getattr(tool, "_original_tool", None) or tool, "bridge", None), Bridge)


def _note_piece(report: Callable[..., None], *args: Any, **details: Any) -> None:
    """Anthropic's client closes whatever JSON a stream leaves open, so the whole reply does not show a broken call."""
    if call := details.get("tool_call"):
        _streamed.set(_streamed.get({}) | {call.get("id"): call.get("function", {}).get("arguments")})
    report(*args, **details)


def _checked_reply(report: Callable[..., None], llm: Any, response: Any, *args: Any, **details: Any) -> None:
    report(llm, response, *args, **details)
    streamed = _streamed.get({})
    _streamed.set({})
    agent, stop = details.get("from_agent"), details.get("finish_reason")
    holders = [agent, details.get("from_task"), getattr(agent, "agent_executor", None)]
    tools = [tool for holder in holders for tool in getattr(holder, "tools", None) or ()]
    if not any(map(_is_ours, tools)):
        return
    if stop is None and getattr(llm, "api", None) == "responses":  # CrewAI reads only a stream's normal end
        stop = "incomplete"
    if isinstance(response, str):
        _note_text((id(agent), response), stop)
    elif isinstance(response, list):
        ours = {sanitize_tool_name(tool.name) for tool in tools if _is_ours(tool)}
        foreign = {sanitize_tool_name(tool.name) for tool in tools} - ours
        for call in response:
            # An invented name counts too, since a provider may refuse a history with any call that is not JSON.
            if (found := extract_tool_call_info(call)) and found[1] not in foreign:
                _check_call(call, streamed.get(found[0]), stop, last=call is response[-1])


def _check_call(call: Any, streamed: str | None, stop: str | None, *, last: bool) -> None:
    """Each of CrewAI's providers gives calls in a shape of its own, and the agent reads these very objects."""
    inner = call.get("function", call) if isinstance(call, dict) else getattr(call, "function", None)
    holder = inner or getattr(call, "function_call", None) or call
    fields: Any = holder if isinstance(holder, dict) else vars(holder)
    key = next((each for each in ("input", "args") if each in fields and not fields.get("arguments")), "arguments")
    sent = fields.get(key) or ("" if key == "arguments" else {})
    if isinstance(sent, dict) and void_reason(checked_object(streamed)):
        sent = void_arguments()
    fields[key] = checked_object(sent, stop, last=last)


def _note_text(key: tuple[int, str], stop: str | None) -> None:
    _stopped_texts.pop(key, None)
    if stop and void_reason(checked_arguments({}, stop)):
        _stopped_texts[key] = stop
        if len(_stopped_texts) > _STOPPED_TEXTS_KEPT:
            _stopped_texts.pop(next(iter(_stopped_texts.copy())), None)


def _checked_action(parse: Callable[..., Any], usage: ToolUsage, text: str) -> Any:
    """A model with no function calling writes "Action Input:", which CrewAI mends until it is an object."""
    calling = parse(usage, text)
    stop = _stopped_texts.pop((id(usage.agent), text), None)
    name = sanitize_tool_name(getattr(calling, "tool_name", None) or getattr(usage.action, "tool", ""))
    if any(_is_ours(tool) and sanitize_tool_name(tool.name) == name for tool in usage.tools):
        action = ACTION_INPUT_REGEX.search(text)
        sent = arguments_in(action[2]) if action else None
        arguments = checked_arguments(void_arguments() if sent is None else sent, stop)
        return ToolCalling(tool_name=name, arguments=arguments)
    return calling
