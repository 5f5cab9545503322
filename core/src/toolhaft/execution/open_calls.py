"""What the model reads of a paused call when its chat goes on without it."""

from __future__ import annotations

from toolhaft.tools import ToolResult


def left_pending(*request_ids: str) -> ToolResult:
    """The `pending` result that closes a paused call in the history. It stays true whatever is decided later."""
    return ToolResult.failure(
        "pending",
        f"The chat went on while this call waited for a person's approval as request {', '.join(request_ids)}. "
        "If it is approved, it runs outside this chat; do not make it again.",
    )
