"""What a tool is: its definition, its options, its context and its results."""

from toolhaft.tools.ambient import (
    context_may_be_stale,
    context_of_thread,
    current_context,
    register_carrier,
    use_context,
)
from toolhaft.tools.callables import is_async, with_context
from toolhaft.tools.context import Caller, Place, Progress, ToolContext
from toolhaft.tools.crud import crud_tools
from toolhaft.tools.decorator import Tool, tool
from toolhaft.tools.guards import reject_text, require_permission
from toolhaft.tools.injection import Depends, Hidden
from toolhaft.tools.json_data import Reader as JsonReader
from toolhaft.tools.json_data import json_form
from toolhaft.tools.media import File, Image, media_label
from toolhaft.tools.options import Batch, BoundedCache, Cache, Retry, ToolOptions
from toolhaft.tools.registry import ToolRegistry
from toolhaft.tools.results import ErrorKind, Failure, ToolCall, ToolOutput, ToolResult
from toolhaft.tools.rules import Ask, DefaultConfirm, Remember
from toolhaft.tools.spec import ToolLike, ToolSpec, as_spec

__all__ = [
    "Ask",
    "Batch",
    "BoundedCache",
    "Cache",
    "Caller",
    "DefaultConfirm",
    "Depends",
    "ErrorKind",
    "Failure",
    "File",
    "Hidden",
    "Image",
    "JsonReader",
    "Place",
    "Progress",
    "Remember",
    "Retry",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolLike",
    "ToolOptions",
    "ToolOutput",
    "ToolRegistry",
    "ToolResult",
    "ToolSpec",
    "as_spec",
    "context_may_be_stale",
    "context_of_thread",
    "crud_tools",
    "current_context",
    "is_async",
    "json_form",
    "media_label",
    "register_carrier",
    "reject_text",
    "require_permission",
    "tool",
    "use_context",
    "with_context",
]
