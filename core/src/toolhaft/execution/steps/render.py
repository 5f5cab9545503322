"""Writes the text that the model reads, the same in every framework."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from toolhaft.execution.failures import unexpected
from toolhaft.execution.validation import ValidCall
from toolhaft.tools import ToolResult
from toolhaft.tools.json_data import NoJsonForm
from toolhaft.tools.rendering import cut, write_text


def render(call: ValidCall, result: ToolResult) -> ToolResult:
    spec, executor = call.spec, call.invocation.executor
    limit = spec.max_result_chars or executor.max_result_chars
    if error := result.error:
        return result.reworded(cut(error.message, limit)) if len(error.message) > limit else result
    try:
        write_text(result, limit, spec.max_media_bytes or executor.max_media_bytes)
    except Exception as cause:
        reason = f": {cause}" if isinstance(cause, NoJsonForm) else ""
        message = f"The tool ran, but its result cannot be written as JSON{reason}."
        return unexpected(cause, spec.name, "tool_error", message)
    result.return_direct = spec.return_direct
    if result.notes:  # a nested call's, which the new text has replaced
        return reduce(ToolResult.noted, result.notes, replace(result, notes=()))
    return result
