"""History compression, in a copy of the LLM. CrewAI's own hook would rewrite the stored history."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, TypeVar

from crewai import BaseLLM
from toolhaft import current_context
from toolhaft.errors import ToolUsageError
from toolhaft.plugins import require

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

_COMPRESSION = "toolhaft-crewai[compression]"
_Model = TypeVar("_Model", bound=BaseLLM)


def message_format() -> Any:
    return require("toolhaft.compression", _COMPRESSION).OpenAIChatFormat()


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
    compressor = require("toolhaft.compression", _COMPRESSION).Compressor(
        policy, message_format(), pinned=pinned, model_max_tokens=model_max_tokens
    )
    base: Any = type(llm)

    # A mixin, since CrewAI would wrap an override in the subclass itself in a second layer of retries.
    class Compressing:
        def call(self, messages: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(messages, str):
                messages = compressor.sync(messages, current_context(), tools=tools)
            return base.call(self, messages, tools, *args, **kwargs)

        async def acall(self, messages: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(messages, str):
                messages = await compressor(messages, current_context(), tools=tools)
            return await base.acall(self, messages, tools, *args, **kwargs)

        def __copy__(self) -> Any:  # `Crew.copy` copies each agent's LLM
            return compressing(base.__copy__(self))

    # A subclass keeps every provider's own methods, events and token counts.
    subclass = type(base.__name__, (Compressing, base), {"__module__": __name__})

    def compressing(duplicate: _Model) -> _Model:
        object.__setattr__(duplicate, "__class__", subclass)
        return duplicate

    return compressing(copy(llm))
