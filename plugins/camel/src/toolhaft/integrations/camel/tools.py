"""Toolhaft tools as CAMEL's `FunctionTool`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from typing import Any

from camel.toolkits import FunctionTool
from toolhaft import Executor, File, ToolRegistry, ToolResult, current_context, use_context
from toolhaft.errors import Blocked
from toolhaft.execution import Bridge, require_members
from toolhaft.integrations.camel.replies import check_replies
from toolhaft.integrations.camel.threads import SUPPORTED, lost_context, workforce_context
from toolhaft.integrations.camel.workforce import carry_context_with_tasks
from toolhaft.schema import tool_definition
from toolhaft.tools import Place, ToolLike, as_spec

TARGET = "camel"


@dataclass(slots=True)
class CamelCall:
    """One call of a `ToolhaftAgent`, as `ctx.extras["camel"]` holds it."""

    agent: Any
    run_id: str | None
    call_id: str
    place: Place | None
    parts: list[File] = field(default_factory=list)
    """What the call has returned beside its text."""
    _token: Token[CamelCall | None] = field(init=False, repr=False, compare=False)

    def __enter__(self) -> None:
        self._token = current_call.set(self)

    def __exit__(self, *exception: object) -> None:
        current_call.reset(self._token)


current_call: ContextVar[CamelCall | None] = ContextVar("toolhaft_camel_call", default=None)


class ToolFunction:
    """A tool's `func`. `ChatAgent.clone` keeps only this and the schema, so the executor lives here."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        self.__name__, self.__doc__ = bridge.spec.portable_name, bridge.spec.description

    def __call__(self, /, **arguments: Any) -> str:
        call = current_call.get()
        try:
            host = self._host_context(call)
        except Blocked as refusal:
            return ToolResult.failure("blocked", str(refusal)).text
        with host:
            return _text(self.bridge.run_sync(arguments, call), call)

    async def async_call(self, /, **arguments: Any) -> str:
        call = current_call.get()
        try:
            host = self._host_context(call)
        except Blocked as refusal:
            return ToolResult.failure("blocked", str(refusal)).text
        with host:
            return _text(await self.bridge.run(arguments, call), call)

    def _host_context(self, call: CamelCall | None) -> AbstractContextManager[object]:
        """A block with the context that CAMEL left behind in another thread, if it did."""
        try:
            lost = (None if call else lost_context()) or workforce_context()
        except Blocked:
            bound = self.bridge.executor.bound_context
            if not (bound and (bound.tenant or bound.user)):
                raise
            lost = None
        return use_context(current_context().over(lost)) if lost else nullcontext()


class ToolhaftTool(FunctionTool):
    """Leaves out CAMEL's coercion of arguments, and its check of the schema on every read."""

    func: ToolFunction

    def __call__(self, /, **arguments: Any) -> str:
        return self.func(**arguments)

    async def async_call(self, /, **arguments: Any) -> str:
        return await self.func.async_call(**arguments)

    @staticmethod
    def validate_openai_tool_schema(openai_tool_schema: dict[str, Any]) -> None:
        """The schema was checked when the tool was defined."""


def openai_tool_schema(spec: ToolLike, *, strict: bool = True) -> dict[str, Any]:
    """The Chat Completions definition that CAMEL sends. `strict` applies where the schema has a strict form."""
    spec = as_spec(spec)
    return tool_definition(spec.portable_name, spec.description, spec.portable_schema, "openai_chat", strict=strict)


def camel_tool(spec: ToolLike, *, executor: Executor | None = None, strict: bool = True) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor, whose port decides on approval."""
    require_members(FunctionTool, "async_call", supported=SUPPORTED)
    check_replies()
    carry_context_with_tasks()
    definition = openai_tool_schema(spec, strict=strict)
    return ToolhaftTool(
        ToolFunction(Bridge(TARGET, spec, executor, strict=definition["function"]["strict"])), definition
    )


def camel_tools(
    registry: Iterable[ToolLike], *, executor: Executor | None = None, strict: bool = True
) -> list[FunctionTool]:
    """`camel_tool` for each tool whose targets allow it."""
    return [camel_tool(spec, executor=executor, strict=strict) for spec in ToolRegistry(registry).for_target(TARGET)]


def _text(result: ToolResult, call: CamelCall | None) -> str:
    if call and result.parts:
        call.parts.extend(result.parts)
    return result.text
