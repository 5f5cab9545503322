"""Toolhaft in DSPy."""

from toolhaft.integrations.dspy.compression import dspy_compressed_lm
from toolhaft.integrations.dspy.integration import INTEGRATION, DSPyIntegration
from toolhaft.integrations.dspy.tools import dspy_tool, dspy_tools

__all__ = ["INTEGRATION", "DSPyIntegration", "dspy_compressed_lm", "dspy_tool", "dspy_tools"]
