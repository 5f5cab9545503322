"""What a function tool's output says to the model."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from typing import Any

from agents import ToolOutputImage, ToolOutputText

from toolhaft import File, Image
from toolhaft.execution import Reading
from toolhaft.integrations.openai_agents.governing.internals import structured_output


@dataclass(frozen=True)
class Output:
    """What a function tool gave. If it `failed`, `value` is the text of its own `failure_error_function`."""

    value: Any
    custom_data: dict[str, Any] | None = None
    failed: bool = False


def read(output: Output) -> Reading:
    value = output.value
    items = value if isinstance(value, list | tuple) else [value]
    if items and not isinstance(value, str) and all(parts := [structured_output(item) for item in items]):
        value = _read_part(parts[0]) if len(parts) == 1 else list(map(_read_part, parts))
    return Reading(value, output.custom_data or None, output.failed)


def _read_part(part: Any) -> Any:
    if isinstance(part, ToolOutputText):
        return part.text
    is_image = isinstance(part, ToolOutputImage)
    head, _, data = ((part.image_url if is_image else part.file_data) or "").partition(";base64,")
    if not (head.startswith("data:") and data):
        return part.model_dump(exclude_none=True)
    content, media_type = base64.b64decode(data), head.removeprefix("data:")
    return Image(content, media_type) if is_image else File(content, media_type, part.filename)
