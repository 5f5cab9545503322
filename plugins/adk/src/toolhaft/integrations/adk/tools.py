"""Toolhaft tools as ADK's `BaseTool`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from google.adk.agents.context import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from toolhaft import ApprovalPort, Executor, ToolRegistry
from toolhaft.approval import DeferredApproval
from toolhaft.execution import Bridge
from toolhaft.integrations.adk.confirmations import is_declined, record_decline, resolve_confirmations
from toolhaft.integrations.adk.context import TARGET, bind_context
from toolhaft.integrations.adk.cut_off import unless_cut_off
from toolhaft.integrations.adk.parsers import watch_loaded_models
from toolhaft.integrations.adk.responses import respond
from toolhaft.integrations.adk.supported import require_supported_adk
from toolhaft.schema import tool_definition
from toolhaft.tools import ToolLike

__all__ = ["ToolhaftTool", "adk_tool", "adk_tools", "bind_context", "resolve_confirmations"]


class ToolhaftTool(BaseTool):
    """Runs one spec through the executor. `port` stands in when the executor has none."""

    def __init__(self, spec: ToolLike, executor: Executor | None, port: ApprovalPort | None) -> None:
        self.bridge = Bridge(TARGET, spec, executor, port=port)
        self.spec = self.bridge.spec
        super().__init__(name=self.spec.portable_name, description=self.spec.description)

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        await super().process_llm_request(tool_context=tool_context, llm_request=llm_request)
        watch_loaded_models()

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> dict[str, Any]:
        # ADK calls a tool again even when its confirmation was declined.
        if is_declined(tool_context) and (refusal := await record_decline(tool_context, self.bridge.executor)):
            return respond(refusal, tool_context)
        return respond(await self.bridge.run(unless_cut_off(args, tool_context), tool_context), tool_context)

    @cached_property
    def _schema_json(self) -> str:
        definition = tool_definition(self.name, self.description, self.spec.portable_schema, "gemini")
        return json.dumps(definition["parametersJsonSchema"])

    def _get_declaration(self) -> types.FunctionDeclaration:
        # A new one each time, as toolsets and models change what they are given.
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=json.loads(self._schema_json)
        )

    def _detect_error_in_response(self, response: Any) -> str | None:
        """Marks ADK's span for the call as failed."""
        return "TOOL_ERROR" if isinstance(response, dict) and "error" in response else None


def adk_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `BaseTool` that runs `spec` through the executor. An undecided approval is a tool confirmation.

    Raises:
        IntegrationError: The installed ADK is outside the supported range.
        ToolUsageError: The tool's targets exclude ADK.
    """
    require_supported_adk()
    return ToolhaftTool(spec, executor, DeferredApproval())


def adk_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`adk_tool` for each tool whose targets allow it."""
    return [adk_tool(spec, executor=executor) for spec in ToolRegistry(registry).for_target(TARGET)]
