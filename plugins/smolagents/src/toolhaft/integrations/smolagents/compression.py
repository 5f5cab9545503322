"""A model that compresses what it sends."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from smolagents.models import get_tool_json_schema  # type: ignore[import-untyped]
from toolhaft import current_context
from toolhaft.errors import ConfigError
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression(
    "toolhaft.integrations.smolagents.format:SmolagentsFormat", "toolhaft-smolagents[compression]"
)


def smolagents_compressed_model(
    model: Any,
    policy: CompressionPolicy,
    *,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
) -> Any:
    """A copy of `model` whose `generate` and `generate_stream` send fewer messages. The agent's memory keeps all.

    Raises:
        ConfigError: `model` has no `generate`, or `policy`, `pinned` or `model_max_tokens` is wrong.
    """
    if not callable(getattr(model, "generate", None)):
        raise ConfigError(f"model must be a smolagents model, and a {type(model).__name__} has no generate()")
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    def compressing(generate: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(generate)

        @wraps(generate)
        def send(messages: Any, *args: Any, **kwargs: Any) -> Any:
            given = kwargs | signature.bind(messages, *args, **kwargs).arguments
            tools = [get_tool_json_schema(tool) for tool in given.get("tools_to_call_from") or ()]
            return generate(compressor.sync(messages, current_context(), tools=tools), *args, **kwargs)

        return send

    compressed = copy.copy(model)
    for name in ("generate", "generate_stream"):
        if hasattr(model, name):
            setattr(compressed, name, compressing(getattr(model, name)))
    return compressed
