"""Toolhaft in LlamaIndex."""

from toolhaft.integrations.llamaindex.events import ApprovalRequiredEvent, ToolArtifactEvent, ToolProgressEvent
from toolhaft.integrations.llamaindex.integration import INTEGRATION, LlamaIndexIntegration, ToolhaftAgent
from toolhaft.integrations.llamaindex.llms import llamaindex_compress_llm, llamaindex_media_llm
from toolhaft.integrations.llamaindex.runs import resolve_approvals, resume_run, snapshot_run, wait_for_pause
from toolhaft.integrations.llamaindex.tools import llamaindex_tool, llamaindex_tools

__all__ = [
    "INTEGRATION",
    "ApprovalRequiredEvent",
    "LlamaIndexIntegration",
    "ToolArtifactEvent",
    "ToolProgressEvent",
    "ToolhaftAgent",
    "llamaindex_compress_llm",
    "llamaindex_media_llm",
    "llamaindex_tool",
    "llamaindex_tools",
    "resolve_approvals",
    "resume_run",
    "snapshot_run",
    "wait_for_pause",
]
