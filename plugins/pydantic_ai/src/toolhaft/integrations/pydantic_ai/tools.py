"""Toolhaft tools as Pydantic AI's `Tool`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from pydantic_core import SchemaValidator, from_json

from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    CustomEvent,
    RunContext,
    Tool,
    ToolCallPart,
    ToolDenied,
    ToolReturn,
)
from pydantic_ai.exceptions import CallDeferred, UserError
from toolhaft import Executor, ToolRegistry, ToolResult, default_executor
from toolhaft.approval import ApprovalPort, DeferredApproval, question_of
from toolhaft.execution import Bridge, checked_arguments, register_pause_signal
from toolhaft.integrations.pydantic_ai.context import TARGET, find_call
from toolhaft.integrations.pydantic_ai.internals import can_defer, install, note_pause
from toolhaft.schema import tool_definition
from toolhaft.tools import ToolLike, media_label

register_pause_signal(ApprovalRequired)
register_pause_signal(CallDeferred)

_UNREAD = "\0unread"


@dataclass(kw_only=True)
class ToolProgressEvent(CustomEvent, name="toolhaft_progress"):
    """A tool's `ctx.progress(...)`, in the agent's event stream."""

    message: str
    completed: float | None = None
    total: float | None = None


class _Lenient:
    """Refuses nothing, as a refusal uses up a retry. What is no JSON object goes on to the executor unread."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge

    def validate_json(self, text: str, **options: Any) -> dict[str, Any]:
        try:
            arguments = from_json(text, allow_inf_nan=False)
        except (ValueError, TypeError):
            arguments = None
        return arguments if isinstance(arguments, dict) else {_UNREAD: text}

    def validate_python(self, arguments: Any, **options: Any) -> dict[str, Any]:
        return arguments if isinstance(arguments, dict) else {_UNREAD: arguments}


def pydantic_ai_tool(spec: ToolLike, *, executor: Executor | None = None) -> Tool[Any]:
    """A `Tool` that runs `spec` through the executor.

    A pending approval defers the call if the run has `DeferredToolRequests` in its `output_type`, or a capability
    such as `pydantic_ai_approval`. Otherwise the model reads `pending`.
    """
    return tool_of(spec, executor, DeferredApproval())


def pydantic_ai_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[Tool[Any]]:
    """`pydantic_ai_tool` for each tool whose targets allow it."""
    return [pydantic_ai_tool(spec, executor=executor) for spec in ToolRegistry(registry).for_target(TARGET)]


def tool_of(spec: ToolLike, executor: Executor | None, spare_port: ApprovalPort | None) -> Tool[Any]:
    bridge = Bridge(TARGET, spec, executor, port=spare_port)
    spec = bridge.spec
    install()

    async def call(native: RunContext[Any], /, **arguments: Any) -> Any:
        raw = unless_cut_off(arguments.get(_UNREAD, arguments) if len(arguments) == 1 else arguments, native)
        if not bridge.can_report:  # a stream would only add its cost
            return native_result(await bridge.run(raw, native), native)
        async for step in bridge.stream(raw, native):
            if isinstance(step, ToolResult):
                result = step
            else:
                with suppress(UserError):  # outside an agent's run there is no stream
                    await native.emit(ToolProgressEvent(**step._asdict()))
        return native_result(result, native)

    # Pydantic AI adapts a schema to each provider, starting from a plain object such as Anthropic takes.
    schema = tool_definition(spec.portable_name, spec.description, spec.portable_schema, "anthropic")["input_schema"]
    tool: Tool[Any] = Tool.from_schema(call, spec.portable_name, spec.description, schema, takes_ctx=True)
    tool.function_schema.validator = cast(SchemaValidator, _Lenient(bridge))
    return tool


def executor_of(native: RunContext[Any]) -> Executor:
    """The executor of the run's Toolhaft tools."""
    tools = (native.tool_manager and native.tool_manager.tools) or {}
    bridges = filter(None, (bridge_of(tool.args_validator) for tool in tools.values()))
    return next((bridge.executor for bridge in bridges), default_executor())


def bridge_of(validator: object) -> Bridge | None:
    """An exported or governed tool's bridge. Of all that a `Tool` holds, a toolset passes on only its validator."""
    bridge = getattr(validator, "bridge", None)
    return bridge if isinstance(bridge, Bridge) else None


def unless_cut_off(arguments: Any, native: RunContext[Any]) -> Any:
    """Pydantic AI runs a call whose arguments parse, though Anthropic sends a cut-off one as valid JSON."""
    if (found := find_call(native.messages, native.tool_call_id)) is None:
        return arguments
    response, index = found
    # A stream that broke off before any argument has no stop reason, and its call reads as one with no arguments.
    stop_reason = response.finish_reason or ("length" if response.state == "incomplete" and not arguments else None)
    part = cast(ToolCallPart, response.parts[index])
    checked = checked_arguments(arguments, stop_reason, last=part is response.tool_calls[-1])
    if isinstance(arguments, str):
        part.args = checked  # Pydantic AI would send `NaN` back to the provider as it came
    return checked


def native_result(result: ToolResult, native: RunContext[Any]) -> Any:
    if result.pause and result.request and can_defer(native):
        if native.tool_call_id and (found := find_call(native.messages, native.tool_call_id)):
            note_pause(found[0], native.tool_call_id, result.request.id)
        raise ApprovalRequired(question_of(result.request))
    if result.error:
        # `ToolFailed` would wrap the text in a second error, and `ModelRetry` ends the run after a few.
        return ToolDenied(result.text) if result.error.kind == "denied" else result.text
    if not (result.parts or result.return_direct or result.artifact is not None):
        return result.text
    media = [BinaryContent(part.data, media_type=part.media_type) for part in result.parts if part.widely_accepted]
    label = media_label(native.tool_name, native.tool_call_id)
    metadata = {"artifact": result.artifact, "return_direct": result.return_direct}
    return ToolReturn(result.text, content=[label, *media] if media else None, metadata=metadata)
