"""Toolhaft tools as CrewAI's `BaseTool`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure, ToolFailureReason
from toolhaft import Executor, ToolRegistry, ToolResult
from toolhaft.execution import Bridge
from toolhaft.integrations.crewai.arguments import StrictArguments
from toolhaft.integrations.crewai.replies import check_replies
from toolhaft.tools import ToolLike

TARGET = "crewai"
_REASONS = {"invalid_arguments": ToolFailureReason.INVALID_INPUT, "limit": ToolFailureReason.USAGE_LIMIT}


class _Failure(ToolFailure):
    def __str__(self) -> str:
        return self.message


class ToolhaftTool(BaseTool):
    """Gives the text that the model reads, or a `ToolFailure` whose message is that text."""

    bridge: Bridge = Field(exclude=True, repr=False)
    arguments: StrictArguments = Field(exclude=True, repr=False)

    # Arguments go on as one dict, which CrewAI does not validate and in which even "self" is a valid name.
    def run(self, arguments: Any = None, /, **kwargs: Any) -> Any:
        return super().run(arguments or kwargs)

    async def arun(self, arguments: Any = None, /, **kwargs: Any) -> Any:
        return await super().arun(arguments or kwargs)

    def _run(self, arguments: Any = None, /, **kwargs: Any) -> Any:
        return _output(self.bridge.run_sync(self.arguments.read(arguments or kwargs), self))

    async def _arun(self, arguments: Any = None, /, **kwargs: Any) -> Any:
        return _output(await self.bridge.run(self.arguments.read(arguments or kwargs), self))


def crewai_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `BaseTool` that runs `spec` through the executor. CrewAI never caches its results."""
    check_replies()
    bridge = Bridge(TARGET, spec, executor, strict=True)
    arguments = StrictArguments(bridge.spec)
    return ToolhaftTool(
        name=bridge.spec.portable_name,
        description=bridge.spec.description,
        args_schema=arguments.model(),
        result_as_answer=bridge.spec.return_direct,
        cache_function=never_cache,
        bridge=bridge,
        arguments=arguments,
    )


def crewai_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`crewai_tool` for each tool whose targets allow it."""
    return [crewai_tool(spec, executor=executor) for spec in ToolRegistry(registry).for_target(TARGET)]


def never_cache(arguments: Any = None, result: Any = None) -> bool:
    """CrewAI's cache would skip guards and approval, and is shared by tenants."""
    return False


def _output(result: ToolResult) -> str | ToolFailure:
    if result.error is None:
        return result.text
    # Not `code`, which CrewAI would append to the text.
    reason = _REASONS.get(result.error.kind, ToolFailureReason.TOOL_REPORTED)
    return _Failure(message=result.text, reason=reason, details={"kind": result.error.kind})
