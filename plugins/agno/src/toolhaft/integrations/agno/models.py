"""Copies of an Agno model that change what it sends."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from copy import copy
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar

from agno.models.base import Model
from agno.models.message import Message
from agno.models.response import ModelResponse
from toolhaft import ToolContext, current_context
from toolhaft.errors import ConfigError
from toolhaft.execution import with_methods
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression("toolhaft.integrations.agno.format:AgnoFormat", "toolhaft-agno[compression]")
M = TypeVar("M", bound=Model)


def agno_compressed_model(
    model: M,
    policy: CompressionPolicy,
    *,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
) -> M:
    """A copy of `model` that compresses the messages of each request. The run's own history stays whole.

    Raises:
        ConfigError: `model` is no Agno model, `policy` no `CompressionPolicy`, or `pinned` not callable.
    """
    base = _class_of(model)
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    def invoke(self: M, messages: list[Message], *args: Any, **options: Any) -> Any:
        return base.invoke(self, compressor.sync(messages, **_beside(options)), *args, **options)

    def invoke_stream(self: M, messages: list[Message], *args: Any, **options: Any) -> Iterator[Any]:
        yield from base.invoke_stream(self, compressor.sync(messages, **_beside(options)), *args, **options)

    async def ainvoke(self: M, messages: list[Message], *args: Any, **options: Any) -> Any:
        return await base.ainvoke(self, await compressor(messages, **_beside(options)), *args, **options)

    async def ainvoke_stream(self: M, messages: list[Message], *args: Any, **options: Any) -> AsyncIterator[Any]:
        async for piece in base.ainvoke_stream(self, await compressor(messages, **_beside(options)), *args, **options):
            yield piece

    return with_methods(copy(model), invoke, invoke_stream, ainvoke, ainvoke_stream)


def agno_model(model: M) -> M:
    """A copy of `model` that lets a `return_direct` result end a run that was continued after a confirmation."""
    base = _class_of(model)

    def invoke(self: M, messages: list[Message], *args: Any, **options: Any) -> Any:
        return _last_word(messages) or base.invoke(self, messages, *args, **options)

    def invoke_stream(self: M, messages: list[Message], *args: Any, **options: Any) -> Iterator[Any]:
        yield from [last] if (last := _last_word(messages)) else base.invoke_stream(self, messages, *args, **options)

    async def ainvoke(self: M, messages: list[Message], *args: Any, **options: Any) -> Any:
        return _last_word(messages) or await base.ainvoke(self, messages, *args, **options)

    async def ainvoke_stream(self: M, messages: list[Message], *args: Any, **options: Any) -> AsyncIterator[Any]:
        if last := _last_word(messages):
            yield last
            return
        async for piece in base.ainvoke_stream(self, messages, *args, **options):
            yield piece

    return with_methods(copy(model), invoke, invoke_stream, ainvoke, ainvoke_stream)


def _last_word(messages: list[Message]) -> ModelResponse | None:
    """A result that should have ended the run, as the model's answer. After a confirmation Agno would ask on."""
    for message in takewhile(lambda each: each.role == "tool", reversed(messages)):
        if message.stop_after_tool_call and not message.tool_call_error:
            return ModelResponse(role="assistant", content=message.content)
    return None


def _class_of(model: Model) -> Any:
    if not isinstance(model, Model):
        raise ConfigError(f"model must be an Agno model, with its invoke methods, not a {type(model).__name__}")
    return type(model)


def _beside(options: dict[str, Any]) -> dict[str, Any]:
    run = options.get("run_response")
    ctx = ToolContext(thread_id=run.session_id, user=run.user_id) if run else ToolContext()
    return {"ctx": current_context().over(ctx), "tools": options.get("tools")}
