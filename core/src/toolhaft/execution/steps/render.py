"""Turns a value into the text that the model reads, the same in every framework."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.failures import hide
from toolhaft.tools import ToolResult
from toolhaft.tools.json_form import NoJsonForm
from toolhaft.tools.rendering import cut, rendered


async def render(proceed: Proceed, call: Call) -> ToolResult:
    result = await proceed(call)
    spec = call.spec
    limit = spec.max_result_chars or call.executor.max_result_chars
    if error := result.error:
        if len(error.message) > limit:
            return ToolResult.failure(error.kind, cut(error.message, limit), error.exception)
        return result
    media_limit = spec.max_media_bytes or call.executor.max_media_bytes
    try:
        result.value, result.text, result.parts = rendered(result.value, limit, media_limit)
    except Exception as cause:
        reason = f": {cause}" if isinstance(cause, NoJsonForm) else ""
        return hide(cause, spec.name, "tool_error", f"The tool ran, but its result cannot be written as JSON{reason}.")
    result.return_direct = spec.return_direct
    if result.notes:  # a fallback's, which the new text has replaced
        return reduce(ToolResult.noted, result.notes, replace(result, notes=()))
    return result
