"""What a tool adds to a run's event stream."""

from __future__ import annotations

from typing import Any

from workflows.events import Event, InputRequiredEvent


class ApprovalRequiredEvent(InputRequiredEvent):
    """A call waits for its decision. `HumanResponseEvent(request_id=...)` makes it look in the store again."""

    request_id: str
    tool: str
    arguments: dict[str, Any]
    summary: str | None = None


class ToolProgressEvent(Event):
    """One `ctx.progress` of a running tool."""

    tool_name: str
    tool_id: str
    message: str
    completed: float | None = None
    total: float | None = None


class ToolArtifactEvent(Event):
    """The part of a result that is for the host alone."""

    tool_name: str
    tool_id: str
    artifact: Any
