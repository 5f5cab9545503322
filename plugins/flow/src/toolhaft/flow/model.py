"""A language model that nodes can use without naming a provider."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from toolhaft.errors import ToolUsageError
from toolhaft.tools import ToolContext

MODEL_KEY = "toolhaft.flow.model"


class LLMPort(Protocol):
    """Answers OpenAI-style chat messages with text."""

    async def complete(self, messages: Sequence[Mapping[str, Any]], /) -> str: ...


def node_model(ctx: ToolContext) -> LLMPort:
    """The model that the runner was given."""
    model: LLMPort | None = ctx.extras.get(MODEL_KEY)
    if model is None:
        raise ToolUsageError("this flow has no model; pass model=... to FlowRunner or compile_flow")
    return model
