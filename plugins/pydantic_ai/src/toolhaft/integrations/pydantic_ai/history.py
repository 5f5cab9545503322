"""The two places where a history can be compressed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from pydantic_ai import ModelMessage, RunContext
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from toolhaft import ToolContext, current_context
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression(
    "toolhaft.integrations.pydantic_ai.format:PydanticAIFormat", "toolhaft-pydantic-ai[compression]"
)


def pydantic_ai_compression(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> Hooks[Any]:
    """A capability that compresses what is sent to the model. The run's own history stays whole."""
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    async def compress(ctx: RunContext[Any], /, request_context: ModelRequestContext) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        request_context.messages = await _fit(compressor, ctx, request_context.messages, parameters)
        return request_context

    return Hooks(before_model_request=compress)


def pydantic_ai_history_processor(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> Callable[[RunContext[Any], list[ModelMessage]], Awaitable[list[ModelMessage]]]:
    """A processor for `ProcessHistory(...)`. Pydantic AI keeps its output in place of the run's history."""
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    async def process(ctx: RunContext[Any], messages: list[ModelMessage]) -> list[ModelMessage]:
        return await _fit(compressor, ctx, messages, ctx.model_request_parameters or ModelRequestParameters())

    return process


async def _fit(
    compressor: Any, native: RunContext[Any], messages: list[ModelMessage], parameters: ModelRequestParameters
) -> list[ModelMessage]:
    ctx = current_context().over(ToolContext(thread_id=native.conversation_id, user=native.user_id))
    system = "\n\n".join(part.content for part in parameters.instruction_parts or ())
    tools = [
        [tool.name, tool.description, tool.parameters_json_schema]
        for tool in (*parameters.function_tools, *parameters.output_tools)
    ]
    fitted: list[ModelMessage] = await compressor(messages, ctx, system=system, tools=tools)
    return fitted
