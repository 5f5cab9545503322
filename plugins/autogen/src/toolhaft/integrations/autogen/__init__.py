"""Toolhaft in AutoGen."""

from toolhaft.integrations.autogen.context import ToolhaftContext
from toolhaft.integrations.autogen.integration import INTEGRATION, AutoGenIntegration, autogen_model_context
from toolhaft.integrations.autogen.tools import AutoGenCall, CallFailed, autogen_tool, autogen_tools

__all__ = [
    "INTEGRATION",
    "AutoGenCall",
    "AutoGenIntegration",
    "CallFailed",
    "ToolhaftContext",
    "autogen_model_context",
    "autogen_tool",
    "autogen_tools",
]
