"""Content as the providers write it: a string, or a list of typed blocks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolhaft.compression.view import Role, json_text

_TEXT = ("text", "input_text", "output_text")
_MEDIA = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file", "document")
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def fields(item: Any) -> Mapping[str, Any]:
    """A dict, or the fields of one of the SDKs' response objects, which people append to histories."""
    if type(item) is dict or isinstance(item, Mapping):
        return item
    if hasattr(item, "model_dump"):
        return dict(item.model_dump(exclude_none=True))
    raise TypeError(f"expected a dict, got {type(item).__name__}")


def role_of(message: Mapping[str, Any]) -> Role:
    if (role := _ROLES.get(message.get("role", ""))) is None:
        raise TypeError(f"its role is {message.get('role')!r}, not one of {', '.join(_ROLES)}")
    return role


def readable(value: Any) -> Any:
    """The value without its encrypted parts and signatures, whose length says nothing about tokens."""
    if isinstance(value, Mapping):
        return {k: readable(v) for k, v in value.items() if not ("encrypted" in k or k in ("signature", "data"))}
    return [readable(item) for item in value] if isinstance(value, list) else value


def read_content(content: Any) -> tuple[str, int, str]:
    """The text, the number of attachments, and the opaque text of a message's or a result's content."""
    if content is None or isinstance(content, str):
        return content or "", 0, ""
    if not isinstance(content, list | tuple):
        raise TypeError(f"content must be a string or a list of blocks, not {type(content).__name__}")
    texts, attachments, opaque = [], 0, []
    for item in content:
        block = fields({"type": "text", "text": item} if isinstance(item, str) else item)
        kind = block.get("type")
        if kind in _TEXT:
            texts.append(block["text"])
        elif kind == "document" and block.get("source", {}).get("type") == "text":
            opaque.append(block["source"]["data"])
        elif kind in _MEDIA:
            attachments += 1
        elif kind in ("tool_use", "tool_result"):
            raise TypeError(f"it holds a {kind} block, which belongs to the format 'anthropic'")
        else:
            opaque.append(block["thinking"] if kind == "thinking" else json_text(readable(block)))
    return "\n".join(texts), attachments, "\n".join(opaque)


def replace_text(content: Any, text: str) -> Any:
    """The content with one text in place of all it had. Other blocks and cache markers stay."""
    if not isinstance(content, list | tuple):
        return text
    blocks: list[Any] = []
    merged: dict[str, Any] = {}
    for item in content:
        block = {"type": "text"} if isinstance(item, str) else fields(item)
        if block.get("type") not in _TEXT:
            blocks.append(item)
            continue
        if not merged:
            blocks.append(merged)
        merged.update(block, text=text)
    return blocks
