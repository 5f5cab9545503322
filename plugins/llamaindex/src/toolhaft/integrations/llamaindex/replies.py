"""Checks the calls in a model's reply before anything reads them.

LlamaIndex would complete `{"amount": 25` and run it, and never asks why a reply ended. Its events do not say which
tools were offered, so this wraps the public methods that are given them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from llama_index.core.agent.workflow import CodeActAgent, ReActAgent
from llama_index.core.base.llms.types import ChatResponse, ToolCallBlock
from llama_index.core.instrumentation.events.llm import LLMChatEndEvent, LLMChatInProgressEvent
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index_instrumentation import get_dispatcher
from llama_index_instrumentation.event_handlers import BaseEventHandler

from toolhaft.execution import (
    arguments_in,
    checked_arguments,
    checked_object,
    stop_reason_of,
    void_arguments,
    void_reason,
    wrap_member,
)
from toolhaft.integrations.llamaindex.pauses import SUPPORTED


class _Reply:
    """One reply to a request that offered `tools`, read whole or piece by piece."""

    def __init__(self, tools: Sequence[Any]) -> None:
        self.ours = {tool.metadata.name for tool in tools if hasattr(tool, "bridge")}
        self._foreign = {tool.metadata.name for tool in tools} - self.ours
        self.stop: str | None = None
        self._latest: ChatResponse | None = None
        self._calls_seen: dict[str | None, ToolCallBlock] = {}
        self._streamed: dict[str | None, str] = defaultdict(str)

    def read(self, response: ChatResponse) -> ChatResponse:
        self._latest, self.stop = response, stop_reason_of(response.raw) or self.stop
        self._calls_seen |= {call.tool_call_id: call for call in _calls_of(response)}
        # The Anthropic client closes whatever JSON a stream leaves open, so the model's own text is kept.
        delta = response.raw.get("delta") if isinstance(response.raw, dict) else None
        if (piece := getattr(delta, "partial_json", None)) and (calls := _calls_of(response)):
            self._streamed[calls[-1].tool_call_id] += piece
        return response

    def check(self) -> None:
        """Change the last piece in place: it holds the whole reply, and it is what goes into the history."""
        if self._latest is None or not self.ours:
            return
        message = self._latest.message
        if not _calls_of(self._latest) and void_reason(checked_arguments({}, self.stop)):
            # A Responses stream that stops early ends on an empty piece, which would end the run with no answer.
            message.blocks += [call for call in self._calls_seen.values() if call.tool_name in self.ours]
        calls = _calls_of(self._latest)
        for call in calls:
            if call.tool_name in self.ours and void_reason(checked_object(self._streamed[call.tool_call_id])):
                call.tool_kwargs = void_arguments()
            call.tool_kwargs = self._checked(call.tool_name, call.tool_kwargs, call is calls[-1])
        # Clients also keep the provider's own form of the calls, and some send that back.
        copies = message.additional_kwargs.get("tool_calls") or []
        for each in copies:
            if function := getattr(each, "function", None):
                function.arguments = self._checked(function.name, function.arguments or "", each is copies[-1])
            elif isinstance(each, dict) and "input" in each:
                each["input"] = self._checked(each.get("name"), each["input"], each is copies[-1])

    def _checked(self, name: str | None, arguments: Any, last: bool) -> Any:
        """An invented name counts too, since a provider may refuse a history with any call that is not JSON."""
        return arguments if name in self._foreign else checked_object(arguments, self.stop, last=last)


_text_reply: ContextVar[_Reply | None] = ContextVar("toolhaft_llamaindex_reply", default=None)


class _TextReplyReader(BaseEventHandler):
    """A text agent keeps only the last piece of a stream, which may come after the one that says why it ended."""

    def handle(self, event: Any, **kwargs: Any) -> None:
        reply = _text_reply.get()
        if reply and isinstance(event, LLMChatInProgressEvent | LLMChatEndEvent) and event.response:
            reply.read(event.response)


_READER = _TextReplyReader()


def check_replies() -> None:
    wrap = partial(wrap_member, supported=SUPPORTED)
    wrap(FunctionCallingLLM, "chat_with_tools", _chat)
    wrap(FunctionCallingLLM, "achat_with_tools", _achat)
    wrap(FunctionCallingLLM, "stream_chat_with_tools", _stream_chat)
    wrap(FunctionCallingLLM, "astream_chat_with_tools", _astream_chat)
    wrap(ReActAgent, "take_step", _react_step)
    wrap(CodeActAgent, "take_step", _code_step)
    if not any(handler is _READER for handler in get_dispatcher().event_handlers):
        get_dispatcher().add_event_handler(_READER)


def _calls_of(response: ChatResponse) -> list[ToolCallBlock]:
    return [block for block in response.message.blocks if isinstance(block, ToolCallBlock)]


def _checked_whole(response: ChatResponse, tools: Sequence[Any]) -> ChatResponse:
    reply = _Reply(tools)
    reply.read(response)
    reply.check()
    return response


def _chat(chat: Callable[..., Any], llm: Any, tools: Sequence[Any], *args: Any, **options: Any) -> Any:
    return _checked_whole(chat(llm, tools, *args, **options), tools)


async def _achat(chat: Callable[..., Any], llm: Any, tools: Sequence[Any], *args: Any, **options: Any) -> Any:
    return _checked_whole(await chat(llm, tools, *args, **options), tools)


def _stream_chat(chat: Callable[..., Any], llm: Any, tools: Sequence[Any], *args: Any, **options: Any) -> Any:
    reply, pieces = _Reply(tools), chat(llm, tools, *args, **options)

    def checked() -> Iterator[ChatResponse]:
        yield from map(reply.read, pieces)
        reply.check()

    return checked() if reply.ours else pieces


async def _astream_chat(chat: Callable[..., Any], llm: Any, tools: Sequence[Any], *args: Any, **options: Any) -> Any:
    reply, pieces = _Reply(tools), await chat(llm, tools, *args, **options)

    async def checked() -> AsyncIterator[ChatResponse]:
        async for piece in pieces:
            yield reply.read(piece)
        reply.check()

    return checked() if reply.ours else pieces


@contextmanager
def _reading_text(tools: Sequence[Any]) -> Iterator[_Reply]:
    token = _text_reply.set(reply := _Reply(tools))
    try:
        yield reply
    finally:
        _text_reply.reset(token)


async def _code_step(
    take_step: Callable[..., Any], agent: Any, ctx: Any, llm_input: Any, tools: Sequence[Any], memory: Any
) -> Any:
    """A `CodeActAgent` skips a block of code that was cut off, but would run those of a withdrawn reply."""
    with _reading_text(tools) as reply:
        output = await take_step(agent, ctx, llm_input, tools, memory)
    if reply.ours and (reason := void_reason(checked_arguments({}, reply.stop, last=False))):
        for call in output.tool_calls:
            if "code" in call.tool_kwargs:
                call.tool_kwargs = {"code": f"print({reason!r})"}
    return output


async def _react_step(
    take_step: Callable[..., Any], agent: Any, ctx: Any, llm_input: Any, tools: Sequence[Any], memory: Any
) -> Any:
    """A `ReActAgent` reads "Action Input:" leniently, and failing that takes whatever pairs of strings it finds."""
    with _reading_text(tools) as reply:
        output = await take_step(agent, ctx, llm_input, tools, memory)
    _, marker, written = (output.response.content or "").partition("Action Input:")
    for call in output.tool_calls:
        if call.tool_name in reply.ours:
            # With no marker, the agent has a parser of the user's own.
            mended = marker and arguments_in(written) != call.tool_kwargs
            call.tool_kwargs = checked_arguments(void_arguments() if mended else call.tool_kwargs, reply.stop)
    return output
