"""Compression around a chat generator. A `before_llm` hook would rewrite the Agent's stored history."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from haystack import component
from haystack.core.errors import SerializationError
from haystack.dataclasses import ChatMessage, StreamingCallbackT
from haystack.tools import ToolsType, flatten_tools_or_toolsets
from toolhaft.errors import ConfigError
from toolhaft.execution import in_thread
from toolhaft.plugins import OptionalCompression
from toolhaft.tools import current_context

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy, Compressor

COMPRESSION = OptionalCompression(
    "toolhaft.integrations.haystack.format:HaystackFormat", "toolhaft-haystack[compression]"
)
_LIFECYCLE = ("warm_up", "warm_up_async", "close", "close_async")


@component
class CompressedChatGenerator:
    """A chat generator that fits the messages into a budget, and passes them to another."""

    def __init__(self, generator: Any, compressor: Compressor) -> None:
        self.generator = generator
        self.compressor = compressor
        for name in _LIFECYCLE:
            if hasattr(generator, name):
                setattr(self, name, getattr(generator, name))

    @component.output_types(replies=list[ChatMessage])
    def run(
        self,
        messages: list[ChatMessage],
        streaming_callback: StreamingCallbackT | None = None,
        generation_kwargs: dict[str, Any] | None = None,
        *,
        tools: ToolsType | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        options |= _given(streaming_callback=streaming_callback, generation_kwargs=generation_kwargs, tools=tools)
        sent = self.compressor.sync(messages, current_context(), tools=self._definitions(tools))
        return dict(self.generator.run(messages=sent, **options))

    @component.output_types(replies=list[ChatMessage])
    async def run_async(
        self,
        messages: list[ChatMessage],
        streaming_callback: StreamingCallbackT | None = None,
        generation_kwargs: dict[str, Any] | None = None,
        *,
        tools: ToolsType | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        options |= _given(streaming_callback=streaming_callback, generation_kwargs=generation_kwargs, tools=tools)
        sent = await self.compressor(messages, current_context(), tools=self._definitions(tools))
        if hasattr(self.generator, "run_async"):
            return dict(await self.generator.run_async(messages=sent, **options))
        return dict(await in_thread(lambda: self.generator.run(messages=sent, **options)))

    def _definitions(self, tools: ToolsType | None) -> list[dict[str, Any]]:
        offered = getattr(self.generator, "tools", None) if tools is None else tools
        return [tool.tool_spec for tool in flatten_tools_or_toolsets(offered)]

    def to_dict(self) -> dict[str, Any]:
        raise SerializationError("a compression policy has no stored form; wrap the generator where it is to run")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def haystack_compress_generator(
    generator: Any,
    policy: CompressionPolicy,
    *,
    pinned: Callable[[ChatMessage], bool] | None = None,
    model_max_tokens: int | None = None,
) -> CompressedChatGenerator:
    """`generator`, with what it sends compressed. The Agent's state keeps the whole history."""
    if not callable(getattr(generator, "run", None)):
        raise ConfigError(f"generator must be a Haystack chat generator, not a {type(generator).__name__}")
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)
    return CompressedChatGenerator(generator, compressor)
