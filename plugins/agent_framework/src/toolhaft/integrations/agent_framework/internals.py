"""The private members of Agent Framework's tools that this plugin relies on."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any, ClassVar

from agent_framework import Content, FunctionInvocationContext, FunctionTool, _tools
from toolhaft.errors import IntegrationError
from toolhaft.execution import Bridge, require_members

_DISPATCHER = getattr(getattr(_tools, "_auto_invoke_function", None), "__code__", None)
SUPPORTED = "agent-framework-core>=1.26,<1.27"
_CALL = "function_call_content"
_HELPERS = ("_get_tool_map", "_extract_tools", "_is_actionable_function_call", "_collect_unanswered_approval_requests")


def check_framework() -> None:
    require_members(_tools, *_HELPERS, supported=SUPPORTED)
    overridden = (name for name in vars(UncheckedTool) if name.startswith(("_discover", "_prepare", "_invoke")))
    require_members(FunctionTool, *overridden, supported=SUPPORTED)
    takes_call = {"context", "tool_call_id"} <= inspect.signature(FunctionTool.invoke).parameters.keys()
    if not (takes_call and _DISPATCHER and _CALL in _DISPATCHER.co_varnames):
        raise IntegrationError(
            "this Agent Framework invokes tools in a way that toolhaft-agent-framework does not know; "
            f"it supports {SUPPORTED}"
        )


def dispatched_call(name: str, call_id: str | None) -> Content | None:
    """The `function_call` that is being run.

    Only its own id tells apart two calls to which a provider gave one call id, and a tool is not handed it.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not _DISPATCHER:
        frame = frame.f_back
    call: Content | None = frame.f_locals[_CALL] if frame else None
    return call if call and (call.name, call.call_id) == (name, call_id) else None


class UncheckedTool(FunctionTool):
    """Validates nothing, and calls `func(arguments, context)`, so that an argument may have any name."""

    DEFAULT_EXCLUDE: ClassVar[set[str]] = {*FunctionTool.DEFAULT_EXCLUDE, "bridge"}
    bridge: Bridge

    def _discover_injected_parameters(self) -> None:
        self._context_parameter_name = "\0context"

    def _prepare_arguments(self, arguments: Any) -> dict[str, Any]:
        return self._arguments_as_mapping(arguments) or {}

    def _prepare_context_arguments(self, context: FunctionInvocationContext, arguments: Any) -> dict[str, Any]:
        return self._prepare_arguments(arguments)

    async def _invoke_function(self, call_kwargs: Mapping[str, Any]) -> Any:
        arguments = dict(call_kwargs)
        return await self(arguments, arguments.pop("\0context"))
