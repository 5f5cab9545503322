"""A result as a function response, which in ADK must be an object."""

from __future__ import annotations

import json
from typing import Any

from google.adk.agents.context import Context
from google.genai import types

from toolhaft import ToolResult
from toolhaft.integrations.adk.confirmations import pause


def respond(result: ToolResult, native: Context) -> dict[str, Any]:
    """The response for `result`. Its pause, its artifact and `return_direct` go into `native`."""
    if result.pause and result.request:
        pause(native, result.request)
    if result.error:
        return {"error": {"kind": result.error.kind, "message": result.error.message}}
    if result.artifact is not None:
        native.state[f"temp:artifact:{native.function_call_id}"] = result.artifact
    if result.return_direct:
        native.actions.skip_summarization = True
    response: dict[str, Any] = {"result": result.text}
    for index, part in enumerate(result.parts):
        if part.widely_accepted:  # ADK moves each Part out of the object, into the response's own parts
            response[f"part_{index}"] = types.Part.from_bytes(data=part.data, mime_type=part.media_type)
    return response


def text_of(response: dict[str, Any] | None) -> str:
    """The text that a response holds."""
    if response and len(response) == 1 and isinstance(text := response.get("result"), str):
        return text
    return json.dumps(response, ensure_ascii=False, default=str)
