import base64
import struct

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.langchain import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def test_an_image_is_measured():
    message = HumanMessage([{"type": "image", "base64": base64.b64encode(SCREEN).decode(), "mime_type": "image/png"}])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]


@pytest.mark.parametrize(
    "block",
    [
        lambda text: {"type": "thinking", "thinking": text, "signature": "s"},
        lambda text: {"type": "reasoning", "reasoning": text, "extras": {"signature": "s"}},
    ],
    ids=["anthropic", "standard"],
)
def test_claudes_thinking_is_dropped_where_a_cut_voids_it(block):
    def write(view):
        if view.results:
            return [ToolMessage(text, tool_call_id=id) for id, text in view.results]
        if view.role != "assistant":
            return [(SystemMessage if view.role == "system" else HumanMessage)(view.text)]
        calls = [{"id": id, "name": name, "args": arguments} for id, name, arguments in view.calls]
        return [AIMessage([block(view.thinking), view.text], tool_calls=calls)]

    check_thinking(INTEGRATION.message_format(), write)


def test_openais_reasoning_stays():
    message = AIMessage([{"type": "reasoning", "id": "rs_1", "encrypted_content": "x"}])
    assert INTEGRATION.message_format().read(message).thinking is None


def test_a_compaction_block_is_protected():
    message = AIMessage([{"type": "non_standard", "value": {"type": "compaction", "content": "So far."}}])
    assert INTEGRATION.message_format().read(message).protected
