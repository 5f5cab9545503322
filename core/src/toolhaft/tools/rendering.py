"""A tool's value as the text and the files that the model gets, the same in every framework."""

from __future__ import annotations

from pydantic_core import to_json

from toolhaft.tools.json_data import UNFINISHED, Reader, sendable
from toolhaft.tools.media import File
from toolhaft.tools.results import ToolResult


def write_text(result: ToolResult, max_chars: int, max_media_bytes: int) -> None:
    """Write a string as it is, and any other value as JSON, in which images and files leave a placeholder.

    Raises `NoJsonForm`, whose message is fit for the model, or whatever reading the value raises.
    """
    result.parts = ()

    def placeholder(file: File) -> str:
        reason = file.defect
        if not reason and sum(len(part.data) for part in (*result.parts, file)) > max_media_bytes:
            reason = f"a result may carry {max_media_bytes} bytes"
        if not reason:
            result.parts += (file,)
        return sendable(f"[{file}; left out, as {reason}]" if reason else f"[{file}]")

    if isinstance(value := result.value, str):
        text = sendable(str.__str__(value))
    else:
        data = (reader := Reader(max_chars)).read(value)
        if reader.used_up:  # the value held an iterator, which is empty now
            result.value = data
        text = (
            placeholder(data)
            if isinstance(data, File)
            else to_json(data, fallback=placeholder, inf_nan_mode="strings").decode()
        )
    result.text = text if len(text) <= max_chars else cut(text, max_chars)


def cut(text: str, limit: int) -> str:
    """`text` in at most `limit` characters, with a mark if any were dropped."""
    if len(text) <= limit:
        return text
    size = f"more than {int(limit)}" if UNFINISHED in text else len(text)
    mark = f"\n[truncated: the result has {size} characters]"
    return text[: max(int(limit) - len(mark), 0)] + mark
