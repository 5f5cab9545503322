"""A tool's value as the text and the files that the model gets, the same in every framework."""

from __future__ import annotations

from typing import Any, NamedTuple

from pydantic_core import to_json

from toolhaft.tools.json_form import UNFINISHED, Reader, sendable
from toolhaft.tools.media import File


class Rendered(NamedTuple):
    value: Any
    """What to keep: the value itself, or its data if reading it has used up an iterator."""
    text: str
    parts: tuple[File, ...]


def rendered(value: Any, max_chars: int, max_media_bytes: int) -> Rendered:
    """A string as it is, and any other value as JSON, in which images and files leave a placeholder.

    Raises `NoJsonForm`, whose message is fit for the model, or whatever reading the value raises.
    """
    if isinstance(value, str):
        return Rendered(value, cut(sendable(str.__str__(value)), max_chars), ())
    parts: list[File] = []

    def placeholder(file: File) -> str:
        reason = file.defect
        if not reason and sum(len(part.data) for part in (*parts, file)) > max_media_bytes:
            reason = f"a result may carry {max_media_bytes} bytes"
        if not reason:
            parts.append(file)
        return sendable(f"[{file}; left out, as {reason}]" if reason else f"[{file}]")

    reader = Reader(max_chars)
    data = reader.read(value)
    if isinstance(data, File):
        text = placeholder(data)
    else:
        text = to_json(data, fallback=placeholder, inf_nan_mode="strings").decode()
    return Rendered(data if reader.used_up else value, cut(text, max_chars), tuple(parts))


def cut(text: str, limit: int) -> str:
    """`text` in at most `limit` characters, with a mark if any were dropped."""
    if len(text) <= limit:
        return text
    size = f"more than {int(limit)}" if UNFINISHED in text else len(text)
    mark = f"\n[truncated: the result has {size} characters]"
    return text[: max(int(limit) - len(mark), 0)] + mark
