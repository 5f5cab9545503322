"""Toolhaft in AG2."""

from toolhaft.integrations.ag2.integration import INTEGRATION, AG2Integration, ag2_compress_policy
from toolhaft.integrations.ag2.middleware import ag2_middleware
from toolhaft.integrations.ag2.pause import ApprovalWait, pending_requests, resume_run
from toolhaft.integrations.ag2.tools import AG2Call, ToolProgress, ag2_tool, ag2_tools

__all__ = [
    "INTEGRATION",
    "AG2Call",
    "AG2Integration",
    "ApprovalWait",
    "ToolProgress",
    "ag2_compress_policy",
    "ag2_middleware",
    "ag2_tool",
    "ag2_tools",
    "pending_requests",
    "resume_run",
]
