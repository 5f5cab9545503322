import struct

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.strands import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    content = [{"reasoningContent": {"reasoningText": {"text": view.thinking, "signature": "s"}}}] * bool(view.thinking)
    content += [{"text": view.text}] if view.text else []
    content += [{"toolUse": {"toolUseId": id, "name": name, "input": sent}} for id, name, sent in view.calls]
    content += [{"toolResult": {"toolUseId": id, "content": [{"text": text}]}} for id, text in view.results]
    return [{"role": "assistant" if view.role == "assistant" else "user", "content": content}]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = {"role": "user", "content": [{"image": {"format": "png", "source": {"bytes": SCREEN}}}]}
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]


def test_a_compaction_block_is_protected():
    message = {"role": "user", "content": [{"summary": {"provider": "anthropic", "text": "So far."}}]}
    assert INTEGRATION.message_format().read(message).protected
