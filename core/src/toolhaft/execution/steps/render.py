"""Turns a value into the text that the model reads, the same in every framework."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any

from pydantic_core import to_json

from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.failures import hide
from toolhaft.tools import File, ToolResult
from toolhaft.tools.results import sendable


async def render(proceed: Proceed, call: Call) -> ToolResult:
    result = await proceed(call)
    spec = call.spec
    limit = spec.max_result_chars or call.executor.max_result_chars
    if error := result.error:
        if len(error.message) > limit:
            return ToolResult.failure(error.kind, _cut(error.message, limit), error.exception)
        return result
    value = result.value
    if isinstance(value, str):
        text = sendable(str.__str__(value))
    else:
        try:
            text = _text_of(value, result, spec.max_media_bytes or call.executor.max_media_bytes)
        except Exception as cause:
            return hide(cause, spec.name, "tool_error", "The tool ran, but its result cannot be written as JSON.")
    result.text = text if len(text) <= limit else _cut(text, limit)
    result.return_direct = spec.return_direct
    if result.notes:  # a fallback's, which the new text has replaced
        return reduce(ToolResult.noted, result.notes, replace(result, notes=()))
    return result


def _text_of(value: Any, result: ToolResult, media_limit: int) -> str:
    """JSON text. Images and files are moved to `result.parts`, and leave a placeholder."""
    result.parts = ()

    def placeholder(item: Any) -> str:
        if not isinstance(item, File):
            return str(item)
        if sum(len(part.data) for part in (*result.parts, item)) > media_limit:
            return f"[{item}; left out, as a result may carry {media_limit} bytes]"
        result.parts += (item,)
        return f"[{item}]"

    if isinstance(value, File):
        return placeholder(value)
    return to_json(value, fallback=placeholder, bytes_mode="base64", inf_nan_mode="strings").decode()


def _cut(text: str, limit: int) -> str:
    mark = f"\n[truncated: the result has {len(text)} characters]"
    return text[: max(int(limit) - len(mark), 0)] + mark
