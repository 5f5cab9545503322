"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from toolhaft import AgentRun, ApprovalPort, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset
from toolhaft.integrations.adk.agent import run_agent
from toolhaft.integrations.adk.callbacks import COMPRESSION, adk_approval_callback
from toolhaft.integrations.adk.context import bind_context
from toolhaft.integrations.adk.governing.adopting import adopt
from toolhaft.integrations.adk.tools import adk_tool
from toolhaft.plugins import require


class AdkIntegration(IntegrationBase):
    """Exports `BaseTool`s and compiles flows to `Workflow`s. Its gate is a `before_tool_callback`."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return adk_tool(spec, executor=executor)

    def adopt_tool(self, tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext:
        return ToolContext() if native is None else bind_context(native)

    def bind_approval(self, port: ApprovalPort) -> Any:
        return adk_approval_callback(port)

    def compile_flow(self, flow: Any, *, executor: Executor | None = None, **options: Any) -> Any:
        compiler = require("toolhaft.integrations.adk.compile", "toolhaft-adk[flow]")
        return compiler.compile_flow(flow, executor=executor, **options)

    async def run_agent(self, run: AgentRun) -> str:
        return await run_agent(run)


INTEGRATION = AdkIntegration()
"""The plugin's hooks, which its entry point names."""
