"""LangGraph: tool nodes, `Send` tasks, approval by interrupt, flows and compression."""

from typing import TYPE_CHECKING

from toolhaft.integrations.langgraph.approval import TARGET, LangGraphApproval, one_use
from toolhaft.integrations.langgraph.compression import LangGraphCompressor, langgraph_compressor
from toolhaft.integrations.langgraph.integration import INTEGRATION, LangGraphIntegration
from toolhaft.integrations.langgraph.tools import ToolNode, ToolTask, fan_out, tool_node, tool_task
from toolhaft.plugins import on_first_use

if TYPE_CHECKING:
    from toolhaft.integrations.langgraph.channels import reducer
    from toolhaft.integrations.langgraph.compile import compile_flow, run_compiled
else:
    _FLOW_NAMES = {"reducer": "channels", "compile_flow": "compile", "run_compiled": "compile"}
    __getattr__ = on_first_use(__name__, _FLOW_NAMES, "toolhaft-langgraph[flow]")

__all__ = [
    "INTEGRATION",
    "TARGET",
    "LangGraphApproval",
    "LangGraphCompressor",
    "LangGraphIntegration",
    "ToolNode",
    "ToolTask",
    "compile_flow",
    "fan_out",
    "langgraph_compressor",
    "one_use",
    "reducer",
    "run_compiled",
    "tool_node",
    "tool_task",
]
