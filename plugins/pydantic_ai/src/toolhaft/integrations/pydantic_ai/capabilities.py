"""What a tool cannot do alone in Pydantic AI's loop."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ModelRequestNode, ModelResponse, RunContext, TextPart, ToolReturnPart
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import SkipModelRequest
from pydantic_ai.models import ModelRequestContext
from toolhaft.integrations.pydantic_ai.context import context_of
from toolhaft.integrations.pydantic_ai.tools import executor_of


@dataclass
class ToolhaftResults(AbstractCapability[Any]):
    """Ends the run with a successful `return_direct` result, and answers an invented name with `unknown_tool`."""

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        if isinstance(result, ModelRequestNode):
            result.request.parts = [_reworded(part, ctx) for part in result.request.parts]
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for part in ctx.messages[-1].parts:
            if (
                isinstance(part, ToolReturnPart)
                and isinstance(part.metadata, dict)
                and part.metadata.get("return_direct")
            ):
                # As the model's answer, it leaves a history that a later run can go on from.
                raise SkipModelRequest(ModelResponse([TextPart(part.model_response_str())]))
        return request_context


def _reworded(part: Any, ctx: RunContext[Any]) -> Any:
    if not (isinstance(part, ToolReturnPart) and part.outcome == "retried") or part.tool_name in ctx.tools:
        return part
    call = context_of(ctx).replace(call_id=part.tool_call_id)
    failure = executor_of(ctx).unknown_tool(part.tool_name, sorted(ctx.available_tool_names), call)
    return replace(part, content=failure.text, outcome="denied")  # any error outcome would wrap the text again
