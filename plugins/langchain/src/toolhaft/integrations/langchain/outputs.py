"""What the model would read of a LangChain tool's output, and that output once policies have had their say."""

from __future__ import annotations

import json
from base64 import b64decode
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from toolhaft.execution import Reading
from toolhaft.integrations.langchain.results import tool_message
from toolhaft.tools import File, Image, ToolResult

_CUSTOM_OUTPUT = "custom_tool_call_output"


def is_custom(tool: BaseTool) -> bool:
    """Whether it is a custom tool of OpenAI's, which takes free text and is answered with a block of its own."""
    return (tool.metadata or {}).get("type") == "custom_tool"


def read_message(message: ToolMessage) -> Reading:
    if message.status == "error":
        value = value_of(message.content)
        return Reading(value if isinstance(value, str) else json.dumps(value, default=str), failed=True)
    return Reading(value_of(message.content), message.artifact)


def value_of(content: Any) -> Any:
    """A message's content as text, data or files, which policies and other frameworks understand."""
    if isinstance(content, str):
        return Reading.data_in(content)
    # `content_blocks` knows each provider's way to write an image, but calls any other block non-standard.
    standard = ToolMessage(content, tool_call_id="").content_blocks
    items = [_item(block["value"] if block["type"] == "non_standard" else block) for block in standard]
    return "\n".join(items) if items and all(isinstance(item, str) for item in items) else items


def with_media(value: Any) -> Any:
    """A value that has not been made a message, with its image and file blocks as parts."""
    return [_part(each) or each for each in value] if isinstance(value, list) else value


def content_of(result: ToolResult, tool: BaseTool | None = None) -> Any:
    """The content that tells the model `result`."""
    if tool and is_custom(tool):
        return [{"type": _CUSTOM_OUTPUT, "output": result.text}]
    return tool_message(result, None, None).content


def _item(block: Any) -> Any:
    if block.get("type") == _CUSTOM_OUTPUT:
        return block["output"]
    if block.get("type") == "text" and block.keys() <= {"type", "text", "id"}:
        return block["text"]
    return _part(block) or block


def _part(block: Any) -> File | None:
    if isinstance(block, dict) and block.get("type") in ("image", "audio", "video", "file"):
        with suppress(KeyError, ValueError):  # it is given by its address, or is not base64
            return (Image if block["type"] == "image" else File)(b64decode(block["base64"]), block["mime_type"])
    return None
