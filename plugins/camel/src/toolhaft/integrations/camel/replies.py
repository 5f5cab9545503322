"""Checks the calls in a model's reply before a `ChatAgent` reads them.

CAMEL raises on a broken call, drops it from a stream, and never asks why a reply ended. It has no hook between a
reply and its calls, so this wraps its parsers. An agent with no Toolhaft tool is left as it is.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any

from openai.types.chat.chat_completion_chunk import ChatCompletionChunk, ChoiceDeltaToolCall

from camel.agents import ChatAgent
from camel.models import AnthropicModel, openai_responses_adapter
from toolhaft.execution import checked_object, mint_id, stop_reason_of, wrap_member
from toolhaft.integrations.camel.threads import SUPPORTED

# CAMEL recasts every reply as Chat Completions. This attribute keeps the provider's own word for its end.
_STOPPED = "toolhaft_stop_reason"


def check_replies() -> None:
    wrap = partial(wrap_member, supported=SUPPORTED)
    wrap(ChatAgent, "_handle_batch_response", _checked_reply)
    wrap(ChatAgent, "_process_stream_chunks_with_accumulator", _checked_stream)
    wrap(ChatAgent, "_aprocess_stream_chunks_with_accumulator", _checked_async_stream)
    wrap(openai_responses_adapter, "response_to_chat_completion", _recast_response)
    wrap(openai_responses_adapter, "_process_response_stream_event", _recast_response_event)
    wrap(AnthropicModel, "_convert_anthropic_stream_to_openai_chunk", _recast_anthropic_event)


def _our_names(agent: ChatAgent) -> set[str]:
    return {name for name, tool in agent.tool_dict.items() if hasattr(tool.func, "bridge")}


def _ending(reply: Any) -> str | None:
    return vars(reply).get(_STOPPED) or stop_reason_of(reply)


def _check_calls(agent: ChatAgent, calls: list[Any], stop: str | None) -> None:
    """An invented name counts too, since a step raises on any call that is not a JSON object."""
    foreign = {*agent.tool_dict, *agent._external_tool_schemas} - _our_names(agent)
    history = [each.memory_record.message for each in agent.memory.retrieve()] if calls else []
    used = {getattr(message, "tool_call_id", None) for message in history}
    for call in calls:
        if call.function.name in foreign:
            continue
        # CAMEL pairs results by id across the whole history, and loses those whose id repeats.
        if not call.id or call.id in used:
            call.id = f"call_{mint_id()}"
        used.add(call.id)
        call.function.arguments = checked_object(call.function.arguments or "", stop, last=call is calls[-1])


def _checked_reply(handle: Callable[..., Any], agent: ChatAgent, response: Any) -> Any:
    if _our_names(agent):
        _check_calls(agent, response.choices[0].message.tool_calls or [], _ending(response))
    return handle(agent, response)


class _HeldCalls:
    """Takes the pieces of calls out of a stream, and puts them back whole and checked when it ends."""

    def __init__(self, agent: ChatAgent) -> None:
        self._agent, self._stop = agent, ""
        self._calls: dict[str, Any] = {}

    def pass_on(self, chunk: Any) -> Any:
        self._stop = self._stop or _ending(chunk) or ""
        for choice in (chunk.choices or [])[:1]:
            if choice.delta.tool_calls:
                self._agent._accumulate_tool_calls(choice.delta.tool_calls, self._calls)
                choice.delta.tool_calls = None
            if choice.finish_reason and self._calls:
                whole = [call for call in self._calls.values() if "function" in call]
                choice.delta.tool_calls = [ChoiceDeltaToolCall(index=n, **call) for n, call in enumerate(whole)]
                _check_calls(self._agent, choice.delta.tool_calls, self._stop)
                self._calls = {}
        return chunk


def _checked_stream(process: Callable[..., Any], agent: ChatAgent, stream: Iterator[Any], *args: Any) -> Any:
    return process(agent, map(_HeldCalls(agent).pass_on, stream) if _our_names(agent) else stream, *args)


def _checked_async_stream(process: Callable[..., Any], agent: ChatAgent, stream: AsyncIterator[Any], *args: Any) -> Any:
    held = _HeldCalls(agent)
    return process(agent, (held.pass_on(chunk) async for chunk in stream) if _our_names(agent) else stream, *args)


def _noting(recast: Any, original: Any) -> Any:
    vars(recast)[_STOPPED] = stop_reason_of(original)
    return recast


def _recast_response(recast: Callable[..., Any], response: Any, *args: Any, **options: Any) -> Any:
    return _noting(recast(response, *args, **options), response)


def _recast_response_event(recast: Callable[..., list[Any]], *, event: Any, **options: Any) -> list[Any]:
    chunks = recast(event=event, **options)
    if getattr(event, "type", None) in ("response.incomplete", "response.failed"):  # CAMEL skips these
        chunks.append(_noting(ChatCompletionChunk.construct(id="", choices=[]), event))
    return chunks


def _recast_anthropic_event(recast: Callable[..., Any], model: Any, event: Any, *args: Any, **options: Any) -> Any:
    return _noting(recast(model, event, *args, **options), event)
