"""Toolhaft in smolagents."""

from toolhaft.integrations.smolagents.compression import smolagents_compressed_model
from toolhaft.integrations.smolagents.integration import INTEGRATION, SmolagentsIntegration
from toolhaft.integrations.smolagents.tools import smolagents_tool, smolagents_tools

__all__ = ["INTEGRATION", "SmolagentsIntegration", "smolagents_compressed_model", "smolagents_tool", "smolagents_tools"]
