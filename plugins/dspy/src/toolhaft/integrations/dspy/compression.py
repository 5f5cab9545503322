"""A language model that compresses what it sends."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import dspy  # type: ignore[import-untyped]
from dspy import lm15
from toolhaft.errors import ConfigError
from toolhaft.execution import with_methods
from toolhaft.integrations.dspy.internals import host_context
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression("toolhaft.integrations.dspy.format:DSPyFormat", "toolhaft-dspy[compression]")


def dspy_compressed_lm(
    lm: Any,
    policy: CompressionPolicy,
    *,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
) -> Any:
    """A copy of `lm` that sends fewer messages. A program's `History` keeps every turn.

    Raises:
        ConfigError: `lm` is no DSPy language model, or `policy`, `pinned` or `model_max_tokens` is wrong.
    """
    if not isinstance(lm, dspy.BaseLM):
        raise ConfigError(f"lm must be a dspy.BaseLM, not {type(lm).__name__}")
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)
    plain: Any = type(lm)

    def __call__(self: Any, prompt: Any = None, **options: Any) -> Any:
        if isinstance(prompt, lm15.Request):
            prompt = replace(prompt, messages=compressor.sync(prompt.messages, host_context(), **_beside(prompt)))
        return plain.__call__(self, prompt, **options)

    async def acall(self: Any, prompt: Any = None, **options: Any) -> Any:
        if isinstance(prompt, lm15.Request):
            prompt = replace(prompt, messages=await compressor(prompt.messages, host_context(), **_beside(prompt)))
        return await plain.acall(self, prompt, **options)

    return with_methods(lm.copy(), __call__, acall)


def _beside(request: Any) -> dict[str, Any]:
    functions = [tool for tool in request.tools if isinstance(tool, lm15.FunctionTool)]
    return {"system": request.system, "tools": [[tool.name, tool.description, tool.parameters] for tool in functions]}
