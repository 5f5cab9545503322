"""Toolhaft in Strands Agents."""

from toolhaft.integrations.strands.hooks import resolve_interrupts, strands_approval_hook, unknown_tool_hook
from toolhaft.integrations.strands.integration import INTEGRATION, StrandsIntegration, strands_compress_middleware
from toolhaft.integrations.strands.tools import strands_tool, strands_tools

__all__ = [
    "INTEGRATION",
    "StrandsIntegration",
    "resolve_interrupts",
    "strands_approval_hook",
    "strands_compress_middleware",
    "strands_tool",
    "strands_tools",
    "unknown_tool_hook",
]
