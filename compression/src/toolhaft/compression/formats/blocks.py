"""Content as the providers write it: a string, or a list of typed blocks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolhaft.compression.media import sizes_of
from toolhaft.compression.view import Message, Result, Role, json_text

MUST_BE_SENT_BACK = frozenset(
    # The only record of what came before.
    {"compaction", "item_reference"}
    # Changes to the tools or the settings, which hold only while they are in the history.
    | {"tool_addition", "tool_removal", "mcp_tool_listing", "additional_tools", "configuration_update"}
)
"""The types of Anthropic's blocks and OpenAI's items that no cut may remove."""

_TEXT = ("text", "input_text", "output_text")
_MEDIA = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file", "document")
_DATA_KEYS = ("source", "image_url", "file", "document", "image", "file_data", "base64", "bytes", "data", "url")
_REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_SIGNED = ("signature", "redacted_thinking", "redacted_content", "redactedContent")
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
        return {
            k: readable(v)
            for k, v in value.items()
            if not ("encrypted" in k or k.lower().endswith("signature") or k == "data")
        }
    return [readable(item) for item in value] if isinstance(value, list) else value


def is_signed_thinking(value: Any) -> bool:
    """Whether a block of reasoning, or the data kept with one, holds Claude's signature or its redacted thinking."""
    if isinstance(value, list | tuple):
        return any(map(is_signed_thinking, value))
    if not isinstance(value, Mapping):
        return False
    return value.get("type") == "redacted_thinking" or any(
        key in _SIGNED or is_signed_thinking(item) for key, item in value.items() if item
    )


def _block(item: Any) -> Mapping[str, Any]:
    block = fields({"type": "text", "text": item} if isinstance(item, str) else item)
    # LangChain wraps the blocks that it has no type of its own for.
    return fields(block["value"]) if block.get("type") == "non_standard" else block


def _is_thinking(block: Mapping[str, Any]) -> bool:
    return block.get("type") in _REASONING and is_signed_thinking(block)


def _thought(block: Mapping[str, Any]) -> str:
    return json_text(readable(block.get("thinking") or block.get("reasoning") or block.get("reasoning_content") or ""))


def _inline_data(block: Any) -> Any:
    """The content of an attachment, wherever its provider puts it."""
    while isinstance(block, Mapping):
        block = next((block[key] for key in _DATA_KEYS if block.get(key)), None)
    return block


def read_blocks(content: Any, role: Role = "user") -> Message:
    """The view of a message that holds only this content, which is a string or a list of providers' blocks."""
    if content is None or isinstance(content, str):
        return Message(role, content or "")
    if not isinstance(content, list | tuple):
        raise TypeError(f"content must be a string or a list of blocks, not {type(content).__name__}")
    media: list[Any] = []
    opaque: list[str] = []
    texts, thoughts, protected = [], [], False
    for block in map(_block, content):
        kind = block.get("type")
        if kind in _TEXT:
            texts.append(block["text"])
        elif kind == "document" and (source := block.get("source", {})).get("type") in ("text", "content"):
            inside = source.get("data") or source.get("content") or ""
            for part in map(_block, [inside] if isinstance(inside, str) else inside):
                (opaque if "text" in part else media).append(part.get("text", part))
        elif kind in _MEDIA:
            media.append(block)
        elif kind in ("tool_use", "tool_result"):
            raise TypeError(f"it holds a {kind} block, which belongs to the format 'anthropic'")
        elif _is_thinking(block):
            thoughts.append(_thought(block))
        else:
            opaque.append(_thought(block) if kind == "thinking" else json_text(readable(block)))
            protected |= kind in MUST_BE_SENT_BACK
    return Message(
        role,
        "\n".join(texts),
        attachments=len(media),
        opaque="\n".join(opaque),
        protected=protected,
        sizes=sizes_of(*map(_inline_data, media)),
        thinking="\n".join(thoughts) if thoughts else None,
    )


def read_content(content: Any) -> tuple[str, int, str]:
    """The text, the number of attachments, and the opaque text of some content. `read_blocks` gives more."""
    view = read_blocks(content)
    return view.text, view.attachments, view.opaque + (view.thinking or "")


def as_result(view: Message, call_id: str | None) -> Message:
    """The view of a tool's message, from the view of its content."""
    return view._replace(role="tool", text="", results=[Result(call_id, view.text)])


def drop_thinking(content: Any) -> Any:
    """The content without the blocks that `read_blocks` reads as `thinking`."""
    return (
        [item for item in content if not _is_thinking(_block(item))] if isinstance(content, list | tuple) else content
    )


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
