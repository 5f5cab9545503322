import struct

import pydantic_ai as ai

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.pydantic_ai import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    if view.role == "assistant":
        calls = [ai.ToolCallPart(name, arguments, id) for id, name, arguments in view.calls]
        thinking = ai.ThinkingPart(view.thinking, signature="s", provider_name="anthropic")
        return [ai.ModelResponse([thinking, ai.TextPart(view.text), *calls])]
    results = [ai.ToolReturnPart("tool", text, id) for id, text in view.results]
    return [ai.ModelRequest(results or [ai.UserPromptPart(view.text)])]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = ai.ModelRequest([ai.UserPromptPart([ai.BinaryContent(SCREEN, media_type="image/png")])])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]


def test_openais_reasoning_stays():
    message = ai.ModelResponse([ai.ThinkingPart("Hm.", signature="s", provider_name="openai")])
    assert INTEGRATION.message_format().read(message).thinking is None


def test_a_compaction_block_is_protected():
    message = ai.ModelResponse([ai.CompactionPart("So far.", provider_name="anthropic")])
    assert INTEGRATION.message_format().read(message).protected
