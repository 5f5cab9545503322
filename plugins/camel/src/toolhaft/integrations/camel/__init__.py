"""Toolhaft in CAMEL."""

from toolhaft.integrations.camel.agent import ToolhaftAgent
from toolhaft.integrations.camel.integration import INTEGRATION, CamelIntegration, camel_memory
from toolhaft.integrations.camel.tokens import RoughCounter
from toolhaft.integrations.camel.tools import CamelCall, camel_tool, camel_tools, openai_tool_schema

__all__ = [
    "INTEGRATION",
    "CamelCall",
    "CamelIntegration",
    "RoughCounter",
    "ToolhaftAgent",
    "camel_memory",
    "camel_tool",
    "camel_tools",
    "openai_tool_schema",
]
