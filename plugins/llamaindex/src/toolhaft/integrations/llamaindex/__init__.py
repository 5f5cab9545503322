"""Toolhaft in LlamaIndex."""

from toolhaft.plugins import require

require("llama_index.core", "toolhaft-llamaindex")

from toolhaft.integrations.llamaindex.events import ApprovalRequiredEvent, ToolArtifactEvent, ToolProgressEvent  # noqa: E402
from toolhaft.integrations.llamaindex.integration import INTEGRATION, LlamaIndexIntegration, ToolhaftAgent  # noqa: E402
from toolhaft.integrations.llamaindex.llms import llamaindex_compress_llm, llamaindex_media_llm  # noqa: E402
from toolhaft.integrations.llamaindex.runs import resolve_approvals, resume_run, snapshot_run, wait_for_pause  # noqa: E402
from toolhaft.integrations.llamaindex.tools import llamaindex_tool, llamaindex_tools  # noqa: E402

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
