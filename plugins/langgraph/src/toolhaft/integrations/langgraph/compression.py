"""History compression for a graph's own model node."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.runnables import ensure_config

from toolhaft.integrations.langchain import INTEGRATION, context_of
from toolhaft.integrations.langgraph.approval import TARGET
from toolhaft.tools import ToolContext, current_context

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy, Compressor

M = TypeVar("M")
COMPRESSION = replace(INTEGRATION.optional_compression, install="toolhaft-langgraph[compression]")


class LangGraphCompressor:
    """Compresses LangChain messages before a node calls its model. The state is untouched.

    `ctx` defaults to the running graph's. `tools` are the definitions bound to the model, which count too.
    """

    def __init__(
        self,
        policy: CompressionPolicy,
        *,
        pinned: Callable[[Any], bool] | None = None,
        model_max_tokens: int | None = None,
    ) -> None:
        self._compressor: Compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    async def __call__(self, messages: Iterable[M], ctx: ToolContext | None = None, *, tools: object = None) -> list[M]:
        """The messages to send, for an async node."""
        return await self._compressor(messages, ctx or _running_context(), tools=tools)

    def sync(self, messages: Iterable[M], ctx: ToolContext | None = None, *, tools: object = None) -> list[M]:
        """The messages to send, for a sync node."""
        return self._compressor.sync(messages, ctx or _running_context(), tools=tools)


def _running_context() -> ToolContext:
    return current_context().over(context_of(TARGET, ensure_config()))


def langgraph_compressor(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> LangGraphCompressor:
    """A compressor for `state["messages"]`: `await compressor(messages)`, or `compressor.sync(messages)`."""
    return LangGraphCompressor(policy, pinned=pinned, model_max_tokens=model_max_tokens)
