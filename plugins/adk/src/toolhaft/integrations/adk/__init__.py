"""Toolhaft in Google's Agent Development Kit."""

from typing import TYPE_CHECKING

from toolhaft.plugins import on_first_use, require

require("google.adk", "toolhaft-adk")

from toolhaft.integrations.adk.answers import resume_message  # noqa: E402
from toolhaft.integrations.adk.callbacks import adk_approval_callback, adk_compress_callback, unknown_tool_callback  # noqa: E402
from toolhaft.integrations.adk.confirmations import resolve_confirmations  # noqa: E402
from toolhaft.integrations.adk.context import TARGET, bind_context  # noqa: E402
from toolhaft.integrations.adk.integration import INTEGRATION, AdkIntegration  # noqa: E402
from toolhaft.integrations.adk.tools import adk_tool, adk_tools  # noqa: E402

if TYPE_CHECKING:
    from toolhaft.integrations.adk.compile import compile_flow
    from toolhaft.integrations.adk.running import run_workflow
else:
    __getattr__ = on_first_use(__name__, {"compile_flow": "compile", "run_workflow": "running"}, "toolhaft-adk[flow]")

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
