"""Toolhaft in CrewAI."""

from toolhaft.integrations.crewai.integration import INTEGRATION, CrewAIIntegration, unknown_tool_hook
from toolhaft.integrations.crewai.llms import crewai_compress_llm
from toolhaft.integrations.crewai.tools import crewai_tool, crewai_tools

__all__ = [
    "INTEGRATION",
    "CrewAIIntegration",
    "crewai_compress_llm",
    "crewai_tool",
    "crewai_tools",
    "unknown_tool_hook",
]
