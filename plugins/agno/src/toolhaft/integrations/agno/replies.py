"""Checks the calls in a model's reply before Agno reads them.

Agno drops the reason why a reply ended, and has no hook between the reply and its calls. So this wraps the parsers
of each model class that is offered a Toolhaft tool, and the method that turns a reply into calls.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agno.models.base import Model
from agno.models.message import Message
from agno.models.response import ModelResponse
from agno.tools.function import Function, FunctionCall
from toolhaft.execution import (
    checked_arguments,
    checked_object,
    stop_reason_of,
    void_reason,
    wrap_member,
)
from toolhaft.integrations.agno.internals import SUPPORTED, runs_inside_a_tool

_OFFERED = "_toolhaft_names"
_STOPPED = "toolhaft_stop_reason"
# Where Agno keeps a reply of Anthropic's as it came.
_BLOCKS = "content_blocks"
_streamed_json: ContextVar[str] = ContextVar("toolhaft_agno_streamed_json", default="")


def check_replies() -> None:
    wrap_member(Model, "_format_tools", _watch_model, supported=SUPPORTED)
    wrap_member(Model, "get_function_calls_to_run", _checked_calls, supported=SUPPORTED)


def _is_ours(function: object) -> bool:
    return isinstance(function, Function) and hasattr(function, "bridge")


def _watch_model(format_tools: Callable[..., Any], model: Model, tools: list[Any] | None) -> Any:
    if names := {tool.name for tool in tools or () if _is_ours(tool)}:
        vars(model).setdefault(_OFFERED, set()).update(names)
        for parser in ("_parse_provider_response", "_parse_provider_response_delta"):
            owner = next(each for each in type(model).__mro__ if parser in vars(each))
            wrap_member(owner, parser, _note_ending, supported=SUPPORTED)
    return format_tools(model, tools)


def _note_ending(parse: Callable[..., Any], model: Model, *args: Any, **options: Any) -> Any:
    parsed = parse(model, *args, **options)
    if not (names := vars(model).get(_OFFERED)):
        return parsed
    reply = next(iter([*args, *options.values()]), None)
    response = parsed[0] if isinstance(parsed, tuple) else parsed
    _unmend_streamed_call(reply, response, names)
    if not void_reason(checked_arguments({}, stop := stop_reason_of(reply))):
        return parsed
    response.provider_data = {**(response.provider_data or {}), _STOPPED: stop}
    # Agno leaves out the calls of such a reply from Anthropic, which would end the run with no answer.
    # They are voided here, as the model may also serve an agent whose own tool has that name.
    for block in (blocks := response.provider_data.get(_BLOCKS, ())):
        if block.get("type") == "tool_use" and block["name"] in names:
            arguments = checked_arguments(block["input"], stop, last=block is blocks[-1])
            function = {"name": block["name"], "arguments": json.dumps(arguments)}
            response.tool_calls.append({"id": block["id"], "type": "function", "function": function})
    return parsed


def _unmend_streamed_call(event: Any, response: ModelResponse, names: set[str]) -> None:
    """Anthropic's client closes whatever JSON a stream leaves open, so the model's own text is put back."""
    match getattr(event, "type", None):
        case "content_block_start":
            _streamed_json.set("")
        case "content_block_delta":
            _streamed_json.set(_streamed_json.get() + getattr(event.delta, "partial_json", ""))
        case "content_block_stop":
            for call in response.tool_calls or ():
                if call["function"]["name"] in names:
                    call["function"]["arguments"] = _streamed_json.get() or call["function"]["arguments"]


def _checked_calls(
    read_calls: Callable[..., list[FunctionCall]],
    model: Model,
    assistant_message: Message,
    messages: list[Message],
    functions: dict[str, Function] | None = None,
) -> list[FunctionCall]:
    offered = functions or {}
    ours: Any = next(filter(_is_ours, offered.values()), None)
    if ours is None:
        return read_calls(model, assistant_message, messages, functions)
    _void_broken_calls(assistant_message, offered)
    before = len(messages)
    calls = read_calls(model, assistant_message, messages, functions)
    for refusal in messages[before:]:
        if (name := refusal.tool_name or "") not in offered:
            refusal.content = ours.bridge.executor.unknown_tool(name, sorted(offered)).text
    for call in calls:
        if _is_ours(call.function) and call.function.requires_confirmation and _must_not_pause(call):
            call.function = call.function.model_copy()  # the other calls of the run share the function
            call.function.requires_confirmation = False
    return calls


def _void_broken_calls(message: Message, offered: dict[str, Function]) -> None:
    """An invented name counts too, since a provider may refuse a history with any call that is not JSON."""
    data, calls = message.provider_data or {}, message.tool_calls or []
    if (stop := data.get(_STOPPED)) and _BLOCKS in data:  # a stream has already given the calls that were closed
        calls[:] = {call["id"]: call for call in calls}.values()
    for call in calls:
        sent = call.get("function", {})
        if sent.get("name") not in offered or _is_ours(offered[sent["name"]]):
            text = sent.get("arguments") or ""
            # Agno reads [] as no arguments.
            sent["arguments"] = checked_object("" if text == "[]" else text, stop, last=call is calls[-1])


def _must_not_pause(call: FunctionCall) -> bool:
    """The call cannot run, its port wants the model to read `pending`, or no host would see the pause."""
    function: Any = call.function
    port = function.bridge.executor.approval
    if void_reason(call.arguments) or not getattr(port, "pause", True):
        return True
    return port is not None and runs_inside_a_tool(function)
