"""Toolhaft in Google's Agent Development Kit."""

from toolhaft.integrations.adk.answers import resume_message
from toolhaft.integrations.adk.callbacks import adk_approval_callback, adk_compress_callback, unknown_tool_callback
from toolhaft.integrations.adk.compile import compile_flow
from toolhaft.integrations.adk.context import TARGET
from toolhaft.integrations.adk.integration import INTEGRATION, AdkIntegration
from toolhaft.integrations.adk.running import run_workflow
from toolhaft.integrations.adk.tools import adk_tool, adk_tools, bind_context, resolve_confirmations

__all__ = [
    "INTEGRATION",
    "TARGET",
    "AdkIntegration",
    "adk_approval_callback",
    "adk_compress_callback",
    "adk_tool",
    "adk_tools",
    "bind_context",
    "compile_flow",
    "resolve_confirmations",
    "resume_message",
    "run_workflow",
    "unknown_tool_callback",
]
