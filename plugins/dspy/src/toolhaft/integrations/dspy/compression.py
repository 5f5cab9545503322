"""A language model that compresses what it sends."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import dspy  # type: ignore[import-untyped]
from dspy import lm15
from toolhaft.errors import ConfigError
from toolhaft.integrations.dspy.internals import host_context
from toolhaft.plugins import require

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

_EXTRA = "toolhaft-dspy[compression]"


def message_format() -> Any:
    return require("toolhaft.integrations.dspy.format", _EXTRA).DSPyFormat()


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
    compressor = require("toolhaft.compression", _EXTRA).Compressor(
        policy, message_format(), pinned=pinned, model_max_tokens=model_max_tokens
    )
    plain: Any = type(lm)

    # A subclass, so that the copies which optimisers make go on compressing.
    class Compressed(plain):  # type: ignore[misc]
        def __call__(self, prompt: Any = None, **options: Any) -> Any:
            if isinstance(prompt, lm15.Request):
                messages = compressor.sync(prompt.messages, host_context(), **_beside(prompt))
                prompt = replace(prompt, messages=messages)
            return super().__call__(prompt, **options)

        async def acall(self, prompt: Any = None, **options: Any) -> Any:
            if isinstance(prompt, lm15.Request):
                messages = await compressor(prompt.messages, host_context(), **_beside(prompt))
                prompt = replace(prompt, messages=messages)
            return await super().acall(prompt, **options)

    # A saved program names its model's class, which must be one that can be imported.
    Compressed.__module__, Compressed.__qualname__ = plain.__module__, plain.__qualname__
    copy = lm.copy()
    copy.__class__ = Compressed
    return copy


def _beside(request: Any) -> dict[str, Any]:
    functions = [tool for tool in request.tools if isinstance(tool, lm15.FunctionTool)]
    return {"system": request.system, "tools": [[tool.name, tool.description, tool.parameters] for tool in functions]}
