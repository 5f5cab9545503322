"""LangGraph: tool nodes, `Send` tasks, approval by interrupt, flows and compression."""

from toolhaft.integrations.langgraph.approval import TARGET, LangGraphApproval, one_use
from toolhaft.integrations.langgraph.channels import reducer
from toolhaft.integrations.langgraph.compile import compile_flow, run_compiled
from toolhaft.integrations.langgraph.compression import LangGraphCompressor, langgraph_compressor
from toolhaft.integrations.langgraph.integration import INTEGRATION, LangGraphIntegration
from toolhaft.integrations.langgraph.tools import ToolNode, ToolTask, fan_out, tool_node, tool_task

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
