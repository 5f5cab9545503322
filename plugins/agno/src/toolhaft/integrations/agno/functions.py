"""Toolhaft tools as Agno's `Function`."""

from __future__ import annotations

import inspect
import logging
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import Field

from agno.media import File, Image
from agno.models.message import Message
from agno.tools.function import Function, FunctionCall
from agno.tools.function import ToolResult as AgnoResult
from toolhaft import Executor, ToolRegistry, ToolResult
from toolhaft import Image as ToolImage
from toolhaft.errors import ToolDefinitionError, ToolUsageError
from toolhaft.execution import Bridge, PerProcess
from toolhaft.integrations.agno.calls import TARGET, Located, Original, namesakes
from toolhaft.integrations.agno.internals import (
    check_agno,
    continued_messages,
    functions_beside,
    prepares_async_run,
    run_context_of,
    runs_inside_a_tool,
)
from toolhaft.integrations.agno.replies import check_replies
from toolhaft.schema import tool_definition
from toolhaft.tools import Place, ToolLike, is_async

_logger = logging.getLogger("toolhaft.agno")
_placing = PerProcess(threading.Lock)


class BridgedFunction(Function):
    """Serves both `run` and `arun`. Agno copies it for each run."""

    bridge: Any = Field(default=None, exclude=True, repr=False)
    async_entrypoint: Callable[..., Any] | None = Field(default=None, exclude=True, repr=False)
    read_messages: Callable[[], Any] | None = Field(default=None, exclude=True, repr=False)
    placed: tuple[tuple[Place | None, Any], ...] = Field(default=(), exclude=True, repr=False)
    """The calls of this run that shared an id in their turn, with the place that each was given."""

    def process_entrypoint(self, strict: bool = False) -> None:
        caller = sys._getframe(1)
        self.read_messages = continued_messages(caller)
        # `run` refuses an async entrypoint, and under `arun` a blocking one would leave the host's event loop.
        if self.async_entrypoint and prepares_async_run(caller):
            self.entrypoint = self.async_entrypoint
        super().process_entrypoint(strict)


def agno_function(spec: ToolLike, *, executor: Executor | None = None, pause: bool = True) -> Function:
    """A `Function` that runs `spec` through the executor.

    Args:
        pause: A tool that may need approval pauses the run for `resolve_requirements`.
            With False, the executor's port is asked during the call.

    Raises:
        ToolDefinitionError: The tool has an argument named `fc`.
        IntegrationError: The installed Agno lacks what this plugin reads.
    """
    check_agno()
    check_replies()
    bridge = Bridge(TARGET, spec, executor)
    spec = bridge.spec
    # Agno adapts a schema to each provider, starting from a plain object such as Anthropic takes.
    schema = tool_definition(spec.portable_name, spec.description, spec.portable_schema, "anthropic")["input_schema"]
    if "fc" in schema.get("properties", ()):
        raise ToolDefinitionError(f"tool {spec.name!r}: Agno keeps the argument name 'fc' for itself; rename it")

    def call(fc: FunctionCall, **arguments: Any) -> Any:
        original = original_of(fc)
        try:
            return _native_result(bridge.run_sync(original.restore(arguments), Located(fc, original.place)), fc)
        except ToolUsageError:
            return _misuse(fc)

    async def call_async(fc: FunctionCall, **arguments: Any) -> Any:
        original = original_of(fc)
        try:
            return _native_result(await bridge.run(original.restore(arguments), Located(fc, original.place)), fc)
        except ToolUsageError:
            return _misuse(fc)

    waits = is_async(spec.func) or bridge.may_ask or spec.parameters.injected.dependencies
    return BridgedFunction(
        name=spec.portable_name,
        description=spec.description,
        parameters=schema,
        strict=False,  # or an agent with an output schema makes every argument required
        entrypoint=_quick_to_inspect(call),
        async_entrypoint=_quick_to_inspect(call_async) if waits else None,
        skip_entrypoint_processing=True,
        requires_confirmation=pause and bridge.may_ask,
        bridge=bridge,
    )


def agno_functions(
    registry: Iterable[ToolLike], *, executor: Executor | None = None, pause: bool = True
) -> list[Function]:
    """`agno_function` for each tool whose targets allow it."""
    return [agno_function(spec, executor=executor, pause=pause) for spec in ToolRegistry(registry).for_target(TARGET)]


def original_of(call: FunctionCall) -> Original:
    function = call.function
    found, answered = namesakes(_messages_of(function), call.call_id, function.name)
    if len(found) < 2 or not isinstance(function, BridgedFunction):
        return found[0] if found else Original()
    with _placing.get():
        others = [place for place, owner in function.placed if owner is not call]
        free = [each for each in found[answered:] if each.place not in others]
        own = [each for each in found for place, owner in function.placed if owner is call and place == each.place]
        original = (own or free or found)[0]
        function.placed += ((original.place, call),)
    return original


def _messages_of(function: Function) -> list[Message] | None:
    run = run_context_of(function)
    messages = run.messages if run else None
    if messages is None and isinstance(function, BridgedFunction) and function.read_messages:
        messages = function.read_messages()
    return messages


def _quick_to_inspect(entrypoint: Any) -> Any:
    """Agno reads the signature and evaluates the annotations at every call."""
    entrypoint.__annotations__ = {}
    entrypoint.__signature__ = inspect.signature(entrypoint)
    return entrypoint


def _misuse(call: FunctionCall) -> str:
    """Agno would show the model the text of the host's mistake."""
    _logger.exception("%s was not run", call.function.name)
    return ToolResult.failure("tool_error", "The tool is not set up correctly.").text


def _turn_pauses(function: Function) -> bool:
    if function.requires_confirmation:
        return True
    turn = next((each.tool_calls for each in reversed(_messages_of(function) or ()) if each.tool_calls), ())
    called = {each.get("function", {}).get("name") for each in turn}
    return any(each.requires_confirmation and each.name in called for each in functions_beside(function))


def _native_result(result: ToolResult, call: FunctionCall) -> str | AgnoResult:
    if not (result.parts or result.pause or result.return_direct or result.artifact is not None):
        return result.text
    if result.pause or result.return_direct:
        # The other calls of the run share the function.
        call.function = call.function.model_copy()
        call.function.stop_after_tool_call = True
        # The outer model reads only the answer of an agent that runs inside its tool.
        call.function.show_result = result.return_direct or runs_inside_a_tool(call.function)
    media = [part for part in result.parts if part.widely_accepted]
    if media and _turn_pauses(call.function):  # Agno would then put them where the provider refuses the request
        media = []
    images = [Image(content=part.data, mime_type=part.media_type) for part in media if isinstance(part, ToolImage)]
    files = [
        File(content=part.data, mime_type=part.media_type, filename=part.name)
        for part in media
        if not isinstance(part, ToolImage)
    ]
    metadata = {"artifact": result.artifact, "pending": result.request.id if result.pause and result.request else None}
    return AgnoResult(content=result.text, images=images or None, files=files or None, metadata=metadata)
