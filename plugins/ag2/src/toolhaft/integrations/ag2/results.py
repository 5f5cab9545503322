"""A call's result as AG2's event."""

from __future__ import annotations

import ag2
from ag2.events import BinaryInput, BinaryType, ToolErrorEvent, ToolResultEvent
from toolhaft import File, Image, ToolError, ToolResult

MEDIA = "toolhaft_media"
"""The key in a result's metadata that holds its images and files."""


def result_event(call_id: str, name: str | None, result: ToolResult) -> ToolResultEvent:
    native = ag2.ToolResult(result.text, final=result.return_direct)
    if result.artifact is not None:
        native.metadata["artifact"] = result.artifact
    # Not among the result's parts, on which the Chat Completions client would end the run.
    if result.parts:
        native.metadata[MEDIA] = [_media(part) for part in result.parts if part.widely_accepted]
    if result.error:
        return ToolErrorEvent(parent_id=call_id, name=name, result=native, error=ToolError(result.error.message))
    return ToolResultEvent(parent_id=call_id, name=name, result=native)


def _media(part: File) -> BinaryInput:
    kind = BinaryType.IMAGE if isinstance(part, Image) else BinaryType.DOCUMENT
    named = {"filename": part.name} if part.name else {}
    return BinaryInput(part.data, media_type=part.media_type, kind=kind, vendor_metadata=named)
