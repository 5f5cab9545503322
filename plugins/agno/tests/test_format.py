import struct

from agno.media import Image
from agno.models.message import Message

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.agno import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    if view.results:
        return [Message(role="tool", tool_call_id=id, content=text) for id, text in view.results]
    calls = [{"id": id, "function": {"name": name, "arguments": str(arguments)}} for id, name, arguments in view.calls]
    block = {"type": "thinking", "thinking": view.thinking, "signature": "s"}
    stored = {"signature": "s", "content_blocks": [block]} if view.thinking else None
    return [
        Message(
            role=view.role, content=view.text, tool_calls=calls, reasoning_content=view.thinking, provider_data=stored
        )
    ]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = Message(role="user", content="Look.", images=[Image(content=SCREEN)])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]


def test_a_compaction_block_is_protected():
    message = Message(
        role="assistant", provider_data={"content_blocks": [{"type": "compaction", "content": "So far."}]}
    )
    assert INTEGRATION.message_format().read(message).protected
