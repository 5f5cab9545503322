"""Keeps the broken calls of Toolhaft tools in a reply, with arguments that the executor refuses.

Haystack's generators drop a call that is not JSON, and read one that was cut off before it began as `{}`. They have no
hook before that, so their private parsers are wrapped here, and handed a checked copy of what the provider sent.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from haystack.components.generators import utils
from haystack.components.generators.chat import openai, openai_responses
from haystack.dataclasses import StreamingChunk, ToolCallDelta
from haystack.tools.errors import ToolInvocationError
from haystack.tools.tool import Tool
from toolhaft.execution import checked_arguments, stop_reason_of, void_reason, wrap_member
from toolhaft.integrations.haystack.dispatch import SUPPORTED

Parser = Callable[..., Any]

_FROM_STREAM = "_convert_streaming_chunks_to_chat_message"
# A parser is not told which tools were offered, so ours are known by name.
_names: set[str] = set()


def check_calls_of(name: str) -> None:
    """From now on, have every generator keep and void the broken calls of the tool with this name."""
    _wrap_parsers()
    _names.add(name)


@cache
def _wrap_parsers() -> None:
    wrap_member(openai, "_convert_chat_completion_to_chat_message", _from_completion, supported=SUPPORTED)
    wrap_member(openai_responses, "_convert_response_to_chat_message", _from_response, supported=SUPPORTED)
    wrap_member(Tool, "invoke", _invoke_unless_voided, supported=SUPPORTED)
    wrap_member(Tool, "invoke_async", _ainvoke_unless_voided, supported=SUPPORTED)
    # The generators of other providers import the shared parser by name.
    loaded = [module for name, module in sys.modules.copy().items() if name.startswith("haystack")]
    for module in {utils, openai_responses, *(each for each in loaded if _FROM_STREAM in vars(each))}:
        wrap_member(module, _FROM_STREAM, _from_stream, supported=SUPPORTED)


def _invoke_unless_voided(invoke: Callable[..., Any], tool: Tool, /, **arguments: Any) -> Any:
    """A Haystack tool that shares a name with one of ours could read a voided call as its defaults."""
    if reason := void_reason(arguments):
        raise ToolInvocationError(reason, tool_name=tool.name)
    return invoke(tool, **arguments)


async def _ainvoke_unless_voided(invoke: Callable[..., Any], tool: Tool, /, **arguments: Any) -> Any:
    return await _invoke_unless_voided(invoke, tool, **arguments)


def _voided(name: str | None, arguments: str | None, stop_reason: object, last: bool) -> str | None:
    """The text to put in place of a call's arguments, if it is ours and must not run."""
    checked = checked_arguments(arguments or "", stop_reason, last=last) if name in _names else None
    return checked if void_reason(checked) else None


def _from_completion(parse: Parser, completion: Any, choice: Any) -> Any:
    if choice.message.tool_calls:
        choice = choice.model_copy(deep=True)
        for call in (calls := choice.message.tool_calls):
            if function := getattr(call, "function", None):
                voided = _voided(function.name, function.arguments, choice.finish_reason, call is calls[-1])
                function.arguments = voided or function.arguments
    return parse(completion, choice)


def _from_response(parse: Parser, responses: Any) -> Any:
    stop_reason, output = stop_reason_of(responses), list(responses.output)
    for index, item in enumerate(output):
        last = item is output[-1]
        if item.type == "function_call" and (voided := _voided(item.name, item.arguments, stop_reason, last)):
            output[index] = item.model_copy(update={"arguments": voided})
    return parse(responses.model_copy(update={"output": output}))


def _from_stream(parse: Parser, chunks: list[StreamingChunk]) -> Any:
    calls: dict[int, list[ToolCallDelta]] = {}
    for delta in (each for chunk in chunks for each in chunk.tool_calls or ()):
        calls.setdefault(delta.index, []).append(delta)
    stop_reason = next((chunk.finish_reason for chunk in reversed(chunks) if chunk.finish_reason), None)
    texts: dict[int, str | None] = {}
    for index, deltas in calls.items():
        name = "".join(each.tool_name or "" for each in deltas)
        arguments = "".join(each.arguments or "" for each in deltas)
        if voided := _voided(name, arguments, stop_reason, index == max(calls)):
            texts |= dict.fromkeys(map(id, deltas)) | {id(deltas[0]): voided}

    def checked(chunk: StreamingChunk) -> StreamingChunk:
        deltas = [replace(each, arguments=texts.get(id(each), each.arguments)) for each in chunk.tool_calls or ()]
        return replace(chunk, tool_calls=deltas) if deltas else chunk

    return parse(list(map(checked, chunks)) if texts else chunks)
