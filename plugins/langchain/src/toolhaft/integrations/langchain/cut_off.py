"""Finds the calls of a reply that must not run, and gives them arguments that the executor refuses.

LangChain completes the JSON of a streamed call that stops early, and sends an unreadable call's text back as it is.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall, ToolCallChunk
from langchain_core.messages.tool import tool_call
from langchain_core.tools import BaseTool
from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

from toolhaft.execution import checked_arguments, stop_reason_of, void_arguments, void_reason, wrap_member
from toolhaft.integrations.langchain.exported import Offer

SUPPORTED = "langchain-core>=1.9,<1.10"
_NO_OBJECT = "The arguments were not a JSON object, so the call was not run."


def refusal(reply: AIMessage, call: Mapping[str, Any], streamed: Sequence[ToolCallChunk] = ()) -> str | None:
    """Why one of the reply's calls must not run. `streamed` has the calls as text, if the reply itself has not."""
    arguments, stop = call["args"], _stop_reason(reply)
    if any(call is each for each in reply.invalid_tool_calls):
        return void_reason(checked_arguments(arguments or "", stop, last=not _is_json(arguments))) or _NO_OBJECT
    for written in streamed or getattr(reply, "tool_call_chunks", ()):
        if written["id"] == call["id"] and not _is_json(written["args"]) and _completed(written) == [arguments]:
            return void_reason(checked_arguments(written["args"], stop))
    # An unreadable call is listed apart. It is then the one that was cut, unless this one was cut before it began.
    last = call is reply.tool_calls[-1] and not (reply.invalid_tool_calls and arguments)
    return void_reason(checked_arguments(arguments, stop, last=last))


def void_broken_calls(reply: AIMessage, offer: Offer, streamed: Sequence[ToolCallChunk] = ()) -> None:
    """Make each broken call of a Toolhaft tool an ordinary call that is refused, so that an agent answers it."""
    calls, unreadable, voided = [], [], []
    for call in reply.tool_calls:
        if offer.is_ours(call["name"]) and (reason := refusal(reply, call, streamed)):
            voided.append(call := _voided(call, reason))
        calls.append(call)
    for broken in reply.invalid_tool_calls:
        call = _voided(broken, refusal(reply, broken) or _NO_OBJECT)
        if offer.is_ours(broken["name"]) or offer.is_invented(broken["name"]):
            calls.append(call)
            voided.append(call)
        elif offer.has_ours():  # another's tool would run with any arguments, so its call stays invalid
            unreadable.append(broken | {"args": json.dumps(call["args"])})
            voided.append(call)
        else:
            unreadable.append(broken)
    if voided:
        reply.tool_calls, reply.invalid_tool_calls = calls, unreadable
        _rewrite_copies(reply, {call["id"]: call for call in voided})


@cache
def keep_voided_calls_from_native_tools() -> None:
    """A LangChain tool with the name and description of one of ours would read a voided call as its defaults."""
    wrap_member(BaseTool, "_parse_input", _parse_unless_voided, supported=SUPPORTED)


def _parse_unless_voided(parse: Callable[..., Any], tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(tool_input, dict) and (reason := void_reason(tool_input)):
        # An agent answers this error, where any other would end its run.
        problem = InitErrorDetails(type=PydanticCustomError("not_run", "{reason}", {"reason": reason}), input={})
        raise ValidationError.from_exception_data(tool.name, [problem])
    return parse(tool, tool_input, *args, **kwargs)


def _voided(call: Mapping[str, Any], reason: str) -> ToolCall:
    return tool_call(name=call["name"] or "unnamed", args=void_arguments(reason), id=call["id"])


def _rewrite_copies(reply: AIMessage, calls: Mapping[str | None, ToolCall]) -> None:
    """Providers' packages keep each call a second time in their own format, and may send that one back."""
    if isinstance(reply.content, list):
        reply.content = [_block(each, calls) if isinstance(each, dict) else each for each in reply.content]
    reply.additional_kwargs = {key: value for key, value in reply.additional_kwargs.items() if key != "tool_calls"}


def _block(block: dict[str, Any], calls: Mapping[str | None, ToolCall]) -> dict[str, Any]:
    if (call := calls.get(block.get("call_id") or block.get("id"))) is None:
        return block
    kept = {key: value for key, value in block.items() if key not in ("partial_json", "error")}
    match block.get("type"):
        case "function_call":
            return kept | {"arguments": json.dumps(call["args"])}
        case "tool_use":
            return kept | {"input": call["args"]}
        case "tool_call" | "tool_call_chunk" | "invalid_tool_call":
            return kept | call
    return block


def _stop_reason(reply: AIMessage) -> str | None:
    reason = stop_reason_of(reply.response_metadata)
    # A reason that a stream gives twice is joined like any other text: "lengthlength".
    return reason and reason[: (reason * 2).index(reason, 1)]


def _is_json(text: str | None) -> bool:
    return void_reason(checked_arguments(text or "")) is None


def _completed(written: ToolCallChunk) -> list[Any]:
    """What LangChain makes of a call's text."""
    return [call["args"] for call in AIMessageChunk(content="", tool_call_chunks=[written]).tool_calls]
