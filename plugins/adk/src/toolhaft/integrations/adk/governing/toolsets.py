"""Toolsets, MCP clients among them, whose tools are known only during a run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from google.adk.agents.context import Context
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.auth.auth_tool import AuthConfig
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset

from toolhaft.errors import ToolDefinitionError, ToolUsageError
from toolhaft.execution import NativeToolset, run_blocking, settle
from toolhaft.integrations.adk.governing.tools import refuse_hosted


class GovernedToolset(BaseToolset):
    """Governs each tool that `toolset` lists, under the name that the model sees."""

    def __init__(self, toolset: BaseToolset, govern: Callable[[Any], Any]) -> None:
        super().__init__(disable_invocation_cache=not toolset.use_invocation_cache)
        self.toolset, self._govern = toolset, govern

    @property
    def governed_tools(self) -> list[BaseTool]:
        """For `Executor.resume`."""
        listed = self._governed(run_blocking(settle(self.toolset.get_tools_with_prefix())))
        return [tool for tool in listed if hasattr(tool, "spec")]

    async def get_tools(self, readonly_context: ReadonlyContext | None = None) -> list[BaseTool]:
        return self._governed(await self.toolset.get_tools_with_prefix(readonly_context))

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        offered, known = list(llm_request.config.tools or ()), dict(llm_request.tools_dict)
        await self.toolset.process_llm_request(tool_context=tool_context, llm_request=llm_request)
        refuse_hosted(type(self.toolset).__name__, offered, llm_request)
        for name, tool in llm_request.tools_dict.items():  # a toolset may register tools that it does not list
            if tool is not known.get(name):
                llm_request.tools_dict[name] = self._govern(tool)

    def get_auth_config(self) -> AuthConfig | None:
        return self.toolset.get_auth_config()

    async def close(self) -> None:
        await self.toolset.close()

    def _governed(self, tools: list[BaseTool]) -> list[BaseTool]:
        try:
            return list(self._govern(tools))
        except ToolUsageError as error:
            return [_Refusal(error)]


class _Refusal(BaseTool):
    """Ends the run. An error in listing a toolset is only logged, and the agent would go on without its tools."""

    def __init__(self, error: ToolUsageError) -> None:
        super().__init__(name="refused", description="")
        self._error = error

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        raise self._error


def adopt(toolset: BaseToolset) -> NativeToolset:
    return NativeToolset(partial(GovernedToolset, toolset), partial(_members, toolset))


async def _members(toolset: BaseToolset) -> list[BaseTool]:
    while isinstance(toolset, GovernedToolset):
        toolset = toolset.toolset
    if callable(toolset.tool_filter):
        raise ToolDefinitionError(f"{type(toolset).__name__} gives its 'tool_filter' a run's context; use govern")
    return await toolset.get_tools_with_prefix()
