"""Toolhaft in Haystack."""

from toolhaft.integrations.haystack.generator import haystack_compress_generator
from toolhaft.integrations.haystack.hooks import confirmation_hook, result_hook
from toolhaft.integrations.haystack.integration import INTEGRATION, HaystackIntegration
from toolhaft.integrations.haystack.tools import haystack_tool, haystack_tools

__all__ = [
    "INTEGRATION",
    "HaystackIntegration",
    "confirmation_hook",
    "haystack_compress_generator",
    "haystack_tool",
    "haystack_tools",
    "result_hook",
]
