"""Copies of an LLM that change what is sent. An agent's memory never sees the turns of the current run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeVar

from llama_index.core.base.llms.types import ChatMessage, DocumentBlock, ImageBlock, TextBlock, ToolCallBlock
from llama_index.core.llms import LLM

from toolhaft import current_context
from toolhaft.errors import ToolUsageError
from toolhaft.execution import with_methods
from toolhaft.plugins import OptionalCompression
from toolhaft.tools import media_label

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression(
    "toolhaft.integrations.llamaindex.format:LlamaIndexFormat", "toolhaft-llamaindex[compression]"
)
_Model = TypeVar("_Model", bound=LLM)
_Messages = Sequence[ChatMessage]


def llamaindex_compress_llm(
    llm: _Model,
    policy: CompressionPolicy,
    *,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
) -> _Model:
    """A copy of `llm` that compresses each chat request. The agent's memory is left alone."""
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)
    return _rewriting(
        llm,
        lambda messages, tools: compressor.sync(messages, current_context(), tools=tools),
        lambda messages, tools: compressor(messages, current_context(), tools=tools),
    )


def llamaindex_media_llm(llm: _Model) -> _Model:
    """A copy of `llm` that sends the images and files of results as a user message, as Chat Completions needs."""

    async def lift(messages: _Messages, tools: object) -> _Messages:
        return _lift_media(messages)

    return _rewriting(llm, lambda messages, tools: _lift_media(messages), lift)


def _lift_media(messages: _Messages) -> _Messages:
    sent: list[ChatMessage] = []
    names: dict[str | None, str] = {}
    for are_results, group in groupby(messages, lambda message: message.role == "tool"):
        media: list[Any] = []
        for message in group:
            names |= {b.tool_call_id: b.tool_name for b in message.blocks if isinstance(b, ToolCallBlock)}
            if are_results and (found := [b for b in message.blocks if isinstance(b, ImageBlock | DocumentBlock)]):
                call_id = message.additional_kwargs.get("tool_call_id")
                media += [TextBlock(text=media_label(names.get(call_id), call_id)), *found]
                message = message.model_copy(update={"blocks": [b for b in message.blocks if b not in found]})
            sent.append(message)
        if media:
            sent.append(ChatMessage(role="user", blocks=media))
    return sent


def _rewriting(
    llm: _Model,
    rewrite: Callable[[_Messages, Any], _Messages],
    arewrite: Callable[[_Messages, Any], Awaitable[_Messages]],
) -> _Model:
    """A copy in a subclass, which keeps every provider's own methods, callbacks and type."""
    if not isinstance(llm, LLM):
        raise ToolUsageError(f"llm must be a LlamaIndex LLM, not a {type(llm).__name__}")
    base: Any = type(llm)

    def chat(self: _Model, messages: _Messages, **kwargs: Any) -> Any:
        return base.chat(self, rewrite(messages, kwargs.get("tools")), **kwargs)

    def stream_chat(self: _Model, messages: _Messages, **kwargs: Any) -> Any:
        return base.stream_chat(self, rewrite(messages, kwargs.get("tools")), **kwargs)

    async def achat(self: _Model, messages: _Messages, **kwargs: Any) -> Any:
        return await base.achat(self, await arewrite(messages, kwargs.get("tools")), **kwargs)

    async def astream_chat(self: _Model, messages: _Messages, **kwargs: Any) -> Any:
        return await base.astream_chat(self, await arewrite(messages, kwargs.get("tools")), **kwargs)

    return with_methods(llm.model_copy(), chat, stream_chat, achat, astream_chat)
