"""History compression, in a copy of the LLM. CrewAI's own hook would rewrite the stored history."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, TypeVar

from crewai import BaseLLM
from toolhaft import current_context
from toolhaft.errors import ToolUsageError
from toolhaft.execution import with_methods
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression("toolhaft.compression:OpenAIChatFormat", "toolhaft-crewai[compression]")
_Model = TypeVar("_Model", bound=BaseLLM)


def crewai_compress_llm(
    llm: _Model,
    policy: CompressionPolicy,
    *,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
) -> _Model:
    """A copy of `llm` that compresses each request. The agent's own messages are left alone."""
    if not isinstance(llm, BaseLLM):
        raise ToolUsageError(f"llm must be a CrewAI LLM, not a {type(llm).__name__}")
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    def compressing(duplicate: _Model) -> _Model:
        base: Any = type(duplicate)

        def call(self: _Model, messages: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(messages, str):
                messages = compressor.sync(messages, current_context(), tools=tools)
            return base.call(self, messages, tools, *args, **kwargs)

        async def acall(self: _Model, messages: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(messages, str):
                messages = await compressor(messages, current_context(), tools=tools)
            return await base.acall(self, messages, tools, *args, **kwargs)

        def __copy__(self: _Model) -> Any:  # `Crew.copy` copies each agent's LLM, and `LLM` then builds a plain one
            copied = base.__copy__(self)
            return copied if type(copied) is type(self) else compressing(copied)

        return with_methods(duplicate, call, acall, __copy__)

    return compressing(copy(llm))
