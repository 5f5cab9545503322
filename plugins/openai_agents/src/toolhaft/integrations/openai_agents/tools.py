"""Toolhaft tools as the SDK's `FunctionTool`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from agents import (
    FunctionTool,
    FunctionToolResult,
    RunContextWrapper,
    ToolErrorFormatterArgs,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    ToolsToFinalOutputResult,
)
from agents.tool_context import ToolContext as NativeContext
from pydantic_core import from_json, to_json

from toolhaft import (
    CallbackApproval,
    ConsoleApproval,
    Executor,
    File,
    ToolContext,
    ToolRegistry,
    ToolResult,
    default_executor,
)
from toolhaft.approval import DeferredApproval
from toolhaft.execution import Bridge
from toolhaft.integrations.openai_agents.context import TARGET, UpcomingCall, name_run
from toolhaft.integrations.openai_agents.cut_off import watch_models
from toolhaft.integrations.openai_agents.internals import set_custom_data
from toolhaft.integrations.openai_agents.open_calls import inside_a_tool, note_export, watch_open_calls
from toolhaft.schema import tool_definition
from toolhaft.tools import ToolLike, as_spec


class Invoker:
    """The callbacks of one exported tool."""

    has_own_approval = False
    """The SDK may pause it for a reason that the executor does not know."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        # The SDK reads both on every call, which takes longer than the call unless they are ready.
        self.__signature__ = _SIGNATURE
        self.__annotations__: dict[str, Any] = {}

    async def __call__(self, context: NativeContext[Any], arguments: str) -> Any:
        result = await self.bridge.run(arguments, context)
        if result.artifact is not None:
            artifact = from_json(to_json(result.to_record()["artifact"], inf_nan_mode="null"))
            set_custom_data(context, {"artifact": artifact})
        if result.return_direct:
            set_custom_data(context, {"return_direct": result.text})
        return native_output(result)

    async def needs_approval(self, run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        return await must_pause(self.bridge, arguments, UpcomingCall(run, call_id))


async def must_pause(bridge: Bridge, arguments: Any, call: UpcomingCall, *, anyway: bool = False) -> bool:
    """Pause only for an open request. Any other verdict is the executor's to give when the call runs.

    Args:
        anyway: The tool itself wants approval. If the call has a request, the decision on that serves both.
    """
    verdict = await bridge.review(arguments, call, bridge.executor.approval or DeferredApproval())
    result = verdict.result
    if result and result.pause and result.request and not inside_a_tool.get():
        call.pause_on(result.request.id)
        return True
    if anyway and verdict.request:
        call.pause_on(verdict.request.id)
    return anyway


def native_output(result: ToolResult) -> Any:
    if result.parts and (media := [_native_part(part) for part in result.parts if part.widely_accepted]):
        return [ToolOutputText(text=result.text), *media]
    return result.text


_SIGNATURE = inspect.signature(lambda context, arguments: None)


def function_tool(spec: ToolLike, *, executor: Executor | None = None, strict: bool = True) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor. A pending approval interrupts the run.

    `strict` applies where the schema has a strict form; any other schema is sent as it is.
    """
    watch_models()
    watch_open_calls()
    spec = as_spec(spec)
    definition = tool_definition(
        spec.portable_name, spec.description, spec.portable_schema, "openai_responses", strict=strict
    )
    invoker = Invoker(Bridge(TARGET, spec, executor, strict=definition["strict"]))
    note_export(invoker.bridge)
    tool = FunctionTool(
        spec.portable_name, spec.description, definition["parameters"], invoker, strict_json_schema=False
    )
    tool.strict_json_schema = definition["strict"]  # set afterwards, or the SDK would rewrite the schema again
    if invoker.bridge.may_ask and not answers_in_place(executor):
        tool.needs_approval = invoker.needs_approval
        # The SDK can pause without asking `needs_approval`, and the saved state must have a run id even then.
        tool.is_enabled = lambda run, agent: bool(name_run(run))
    return tool


def function_tools(
    registry: Iterable[ToolLike], *, executor: Executor | None = None, strict: bool = True
) -> list[FunctionTool]:
    """`function_tool` for each tool whose targets allow it."""
    return [function_tool(spec, executor=executor, strict=strict) for spec in ToolRegistry(registry).for_target(TARGET)]


def stop_on_return_direct(run: RunContextWrapper[Any], results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
    """A `tool_use_behavior` that ends the run with the first successful `return_direct` result."""
    for result in results:
        if (text := (getattr(result.run_item, "custom_data", None) or {}).get("return_direct")) is not None:
            return ToolsToFinalOutputResult(is_final_output=True, final_output=text)
    return ToolsToFinalOutputResult(is_final_output=False)


def unknown_tool_formatter(tools: Iterable[FunctionTool]) -> Callable[[ToolErrorFormatterArgs[Any]], str | None]:
    """A `tool_error_formatter` that answers an invented name with `unknown_tool`, and offers these tools."""
    offered = list(tools)
    ours = [tool.on_invoke_tool.bridge for tool in offered if isinstance(tool.on_invoke_tool, Invoker)]

    def answer(error: ToolErrorFormatterArgs[Any]) -> str | None:
        if error.kind != "tool_not_found":
            return None
        executor = ours[0].executor if ours else default_executor()
        ctx = ToolContext(call_id=error.call_id)
        return executor.unknown_tool(error.tool_name, [tool.qualified_name for tool in offered], ctx).text

    return answer


def answers_in_place(executor: Executor | None) -> bool:
    """Such a host expects no interruption, and the SDK's gate would give one for arguments that are not JSON."""
    port = executor.approval if executor else None
    return isinstance(port, CallbackApproval | ConsoleApproval) or not getattr(port, "pause", True)


def _native_part(part: File) -> ToolOutputImage | ToolOutputFileContent:
    if part.media_type.startswith("image/"):
        return ToolOutputImage(image_url=part.data_url)
    return ToolOutputFileContent(file_data=part.data_url, filename=part.name or "file.pdf")
