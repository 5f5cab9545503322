"""History compression for a graph's own model node."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from toolhaft.integrations.langchain.context import ambient_context
from toolhaft.integrations.langchain.integration import message_compressor
from toolhaft.integrations.langgraph.approval import TARGET
from toolhaft.tools import ToolContext

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

M = TypeVar("M")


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
        self._compressor = message_compressor(policy, pinned, model_max_tokens, "toolhaft-langgraph[compression]")

    async def __call__(self, messages: Iterable[M], ctx: ToolContext | None = None, *, tools: object = None) -> list[M]:
        """The messages to send, for an async node."""
        return await self._compressor(messages, ctx or ambient_context(TARGET), tools=tools)

    def sync(self, messages: Iterable[M], ctx: ToolContext | None = None, *, tools: object = None) -> list[M]:
        """The messages to send, for a sync node."""
        return self._compressor.sync(messages, ctx or ambient_context(TARGET), tools=tools)


def langgraph_compressor(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> LangGraphCompressor:
    """A compressor for `state["messages"]`: `await compressor(messages)`, or `compressor.sync(messages)`."""
    return LangGraphCompressor(policy, pinned=pinned, model_max_tokens=model_max_tokens)
