"""Voids the arguments of a call of ours that the model did not finish, before the SDK runs or stores it.

The SDK shows no hook why a Chat Completions reply ended, keeps broken arguments in the history, and ends the run on
an incomplete Responses reply. So each model's request method is wrapped. Calls of other tools are left as they are.
"""

from __future__ import annotations

import sys
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from agents import ModelBehaviorError
from agents.models import openai_responses
from agents.models.chatcmpl_stream_handler import ChatCmplStreamHandler
from agents.run_internal import run_loop
from openai.types.responses import ResponseCompletedEvent

from toolhaft.execution import Bridge, checked_arguments, wrap_member
from toolhaft.integrations.openai_agents.internals import SUPPORTED


@cache
def watch_models() -> None:
    wrap_member(run_loop, "get_model", _get_model, supported=SUPPORTED)
    wrap_member(ChatCmplStreamHandler, "handle_stream", _chat_events, supported=SUPPORTED)
    wrap_member(openai_responses, "response_terminal_failure_error", _keep_response, supported=SUPPORTED)
    _watch_loaded_models()


def _get_model(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    model = original(*args, **kwargs)
    _watch_loaded_models()  # the SDK imports some only when a run names them
    return model


def _watch_loaded_models() -> None:
    for module, model, method, around in _REQUEST_METHODS:
        if owner := getattr(sys.modules.get(module), model, None):
            wrap_member(owner, method, around, supported=SUPPORTED)


def _our_names(args: Sequence[Any], kwargs: dict[str, Any]) -> set[str]:
    """Our tools in a request of: the model, instructions, input, settings, tools, output type and handoffs."""
    tools = kwargs["tools"] if "tools" in kwargs else args[4]
    invokers = {tool.name: tool.on_invoke_tool for tool in tools if hasattr(tool, "on_invoke_tool")}
    handoffs = kwargs["handoffs"] if "handoffs" in kwargs else args[6]
    invokers |= {handoff.tool_name: handoff.on_invoke_handoff for handoff in handoffs}
    return {name for name, invoker in invokers.items() if isinstance(getattr(invoker, "bridge", None), Bridge)}


def _check(calls: Sequence[Any], ours: set[str], stop_reason: str | None) -> None:
    for call in calls:
        if call.name in ours:
            call.arguments = checked_arguments(call.arguments or "", stop_reason, last=call is calls[-1])


def _calls_in(response: Any) -> list[Any]:
    return [item for item in response.output or () if item.type == "function_call"]


class _Stream:
    """A provider's stream, with each of its items passed through `read`."""

    def __init__(self, stream: Any, ours: set[str]) -> None:
        self.stream, self.items, self.ours = stream, aiter(stream), ours

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def __aiter__(self) -> _Stream:
        return self

    async def __anext__(self) -> Any:
        return self.read(await anext(self.items))

    def read(self, item: Any) -> Any:
        raise NotImplementedError


class _ChatStream(_Stream):
    fills: Any = None
    stop_reason: str | None = None

    def read(self, item: Any) -> Any:
        for choice in item.choices or ():
            if choice.index == 0 and choice.finish_reason:
                self.stop_reason = choice.finish_reason
        return item


_chat_streams: WeakValueDictionary[int, _ChatStream] = WeakValueDictionary()
"""By the id of the response that each will fill, since a model may wrap the stream on its way to the handler."""


async def _chat_request(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    reply, ours = await original(*args, **kwargs), _our_names(args, kwargs)
    if not ours:
        return reply
    if isinstance(reply, tuple):
        stream = _chat_streams[id(reply[0])] = _ChatStream(reply[1], ours)
        stream.fills = reply[0]  # kept alive, so that no other response gets its id
        return reply[0], stream
    for choice in reply.choices or ():
        calls = getattr(choice.message, "tool_calls", None) or ()
        _check([call.function for call in calls if getattr(call, "function", None)], ours, choice.finish_reason)
    return reply


async def _chat_events(
    original: Callable[..., Any], handler: Any, response: Any, *args: Any, **kwargs: Any
) -> AsyncGenerator[Any, None]:
    stream = _chat_streams.get(id(response))
    async with aclosing(original(handler, response, *args, **kwargs)) as events:
        async for event in events:
            if event.type == "response.completed" and stream:
                calls = _calls_in(event.response)
                # A stream that broke off before any argument reads as a call with no arguments.
                broke_off = calls and not calls[-1].arguments
                _check(calls, stream.ours, stream.stop_reason or ("length" if broke_off else None))
            yield event


class _ResponsesStream(_Stream):
    def read(self, item: Any) -> Any:
        if item.type == "response.completed":
            _check(_calls_in(item.response), self.ours, None)
        elif item.type == "response.incomplete" and _recover(item.response, self.ours):
            return ResponseCompletedEvent.model_construct(
                type="response.completed", response=item.response, sequence_number=item.sequence_number
            )
        return item


async def _responses_request(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    ours = _our_names(args, kwargs)
    try:
        reply = await original(*args, **kwargs)
    except ModelBehaviorError as error:
        if (reply := getattr(error, "toolhaft_response", None)) and _recover(reply, ours):
            return reply
        raise
    if hasattr(reply, "__aiter__"):
        return _ResponsesStream(reply, ours) if ours else reply
    if any(call.status == "incomplete" for call in _calls_in(reply)):  # `AnyLLMModel` raises only later
        _recover(reply, ours)
    _check(_calls_in(reply), ours, None)
    return reply


def _keep_response(original: Callable[..., Any], event_type: str, response: Any) -> Any:
    error = original(event_type, response)
    error.toolhaft_response = response
    return error


def _recover(response: Any, ours: set[str]) -> bool:
    """Make a reply that ran out of tokens in our call a complete one, unless that would run another's tool."""
    calls = _calls_in(response)
    others = [item for item in response.output or () if item.type not in ("message", "reasoning", "function_call")]
    reason = getattr(response.incomplete_details, "reason", None)
    if reason != "max_output_tokens" or not calls or others or any(call.name not in ours for call in calls):
        return False
    _check(calls, ours, reason)
    response.status, response.incomplete_details, calls[-1].status = "completed", None, "completed"
    return True


_REQUEST_METHODS: list[tuple[str, str, str, Callable[..., Any]]] = [
    ("agents.models.openai_chatcompletions", "OpenAIChatCompletionsModel", "_fetch_response", _chat_request),
    ("agents.models.openai_responses", "OpenAIResponsesModel", "_fetch_response", _responses_request),
    ("agents.models.openai_responses", "OpenAIResponsesWSModel", "_fetch_response", _responses_request),
    ("agents.extensions.models.litellm_model", "LitellmModel", "_fetch_response", _chat_request),
    ("agents.extensions.models.any_llm_model", "AnyLLMModel", "_fetch_chat_response", _chat_request),
    ("agents.extensions.models.any_llm_model", "AnyLLMModel", "_fetch_responses_response", _responses_request),
]
