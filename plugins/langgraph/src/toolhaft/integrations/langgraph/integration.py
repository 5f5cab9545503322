"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from toolhaft.approval import ApprovalPort
from toolhaft.execution import Executor
from toolhaft.integrations import langchain
from toolhaft.integrations.langgraph.adopted import adopt
from toolhaft.integrations.langgraph.agent import build_agent
from toolhaft.integrations.langgraph.approval import TARGET, InterruptingPort
from toolhaft.integrations.langgraph.compression import COMPRESSION
from toolhaft.integrations.langgraph.tools import ToolNode, tool_node
from toolhaft.plugins import AgentRun, IntegrationBase, require
from toolhaft.tools import ToolContext, ToolSpec


class LangGraphIntegration(IntegrationBase):
    """Exports tool nodes and compiles flows. An open approval pauses the graph with `interrupt()`."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> ToolNode:
        """A `tool_node` over this one tool."""
        return tool_node([spec], executor=executor)

    def adopt_tool(self, tool: Any) -> Any:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext:
        """The context for a node's `RunnableConfig`."""
        return langchain.context_of(TARGET, native)

    def bind_approval(self, port: ApprovalPort) -> ApprovalPort:
        """`port` as a port that interrupts the graph while it has no decision, for any code inside a node."""
        return InterruptingPort(port)

    def compile_flow(self, flow: Any, *, executor: Executor | None = None, **options: Any) -> Any:
        """`flow` as a `StateGraph`. The options are those of this package's `compile_flow`."""
        compiler = require("toolhaft.integrations.langgraph.compile", "toolhaft-langgraph[flow]")
        return compiler.compile_flow(flow, executor=executor, **options)

    async def run_agent(self, run: AgentRun) -> str:
        return await langchain.final_answer(build_agent(run), run)


INTEGRATION = LangGraphIntegration()
"""The plugin's hooks, which its entry point names."""
