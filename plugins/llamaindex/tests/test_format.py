import struct

from llama_index.core.base.llms.types import ChatMessage, ImageBlock, TextBlock, ThinkingBlock, ToolCallBlock

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.llamaindex import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    if view.results:
        return [ChatMessage(text, role="tool", additional_kwargs={"tool_call_id": id}) for id, text in view.results]
    blocks = [ThinkingBlock(content=view.thinking, additional_information={"signature": "s"})] if view.thinking else []
    calls = [ToolCallBlock(tool_call_id=id, tool_name=name, tool_kwargs=args) for id, name, args in view.calls]
    return [ChatMessage(role=view.role, blocks=[*blocks, TextBlock(text=view.text), *calls])]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = ChatMessage(role="user", blocks=[ImageBlock(image=SCREEN)])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
