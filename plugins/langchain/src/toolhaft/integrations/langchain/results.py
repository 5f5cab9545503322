"""A result as a LangChain message."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AnyMessage, BaseMessage, HumanMessage, ToolMessage

from toolhaft.tools import File, ToolResult, media_label

_MEDIA = ("image", "image_url", "file")


def tool_message(result: ToolResult, name: str | None, call_id: str | None) -> ToolMessage:
    """The message that answers a call. `response_metadata` has what only the host needs to know."""
    content: Any = result.text
    if blocks := [block for part in result.parts if (block := _block(part))]:
        content = [{"type": "text", "text": result.text}, *blocks]
    facts: dict[str, Any] = {"request_id": result.request.id} if result.request else {}
    if result.return_direct and result.ok:
        facts["return_direct"] = True
    return ToolMessage(
        content,
        name=name,
        tool_call_id=call_id or "",
        artifact=result.artifact,
        status="success" if result.ok else "error",
        response_metadata=facts,
    )


def _block(part: File) -> dict[str, Any] | None:
    """Providers refuse other kinds of file, which keep just their placeholder."""
    if not part.widely_accepted:
        return None
    if part.media_type.startswith("image/"):
        return {"type": "image", "base64": part.base64, "mime_type": part.media_type}
    name = part.name or "file.pdf"
    return {"type": "file", "base64": part.base64, "mime_type": part.media_type, "extras": {"filename": name}}


def direct_answer(messages: Sequence[BaseMessage]) -> ToolMessage | None:
    """The successful result of a `return_direct` tool among the results that end `messages`, if there is one."""
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            break
        if message.response_metadata.get("return_direct"):
            return message
    return None


def for_chat_completions(
    messages: Sequence[AnyMessage], *, only: Callable[[str | None], bool] | None = None
) -> list[AnyMessage]:
    """The messages with the images and files of tool results moved to a user message that follows those results.

    OpenAI's Chat Completions API takes only text from a tool. `only` chooses the results by their tool's name.
    """
    sent: list[AnyMessage] = []
    moved: list[Any] = []
    for index, message in enumerate(messages, 1):
        blocks = message.content if isinstance(message, ToolMessage) and isinstance(message.content, list) else []
        media = [each for each in blocks if isinstance(each, dict) and each.get("type") in _MEDIA]
        if isinstance(message, ToolMessage) and media and (only is None or only(message.name)):
            moved += [{"type": "text", "text": media_label(message.name, message.tool_call_id)}, *media]
            message = message.model_copy(update={"content": str(message.text)})
        sent.append(message)
        if moved and not (index < len(messages) and isinstance(messages[index], ToolMessage)):
            sent.append(HumanMessage(moved))
            moved = []
    return sent
