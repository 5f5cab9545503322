import base64
import struct

from haystack.dataclasses import ChatMessage, ImageContent, ReasoningContent, ToolCall

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.haystack import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    if view.results:
        return [ChatMessage.from_tool(text, ToolCall("tool", {}, id)) for id, text in view.results]
    if view.role != "assistant":
        return [getattr(ChatMessage, f"from_{view.role}")(view.text)]
    signed = {"reasoning_contents": [{"reasoning_content": {"reasoning_text": {"signature": "s"}}}]}
    calls = [ToolCall(name, arguments, id) for id, name, arguments in view.calls]
    return [
        ChatMessage.from_assistant(
            view.text or None, tool_calls=calls, reasoning=ReasoningContent(view.thinking, signed)
        )
    ]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = ChatMessage.from_user(content_parts=[ImageContent(base64.b64encode(SCREEN).decode(), "image/png")])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
