import base64
import struct

from dspy import lm15

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.dspy import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    signed = (lm15.ContinuationState("anthropic", "thinking_signature", {"signature": "s"}),)
    parts = [lm15.ThinkingPart(view.thinking, continuation=signed)] if view.thinking else []
    parts += [lm15.TextPart(view.text)] if view.text else []
    parts += [lm15.ToolCallPart(*call) for call in view.calls]
    parts += [lm15.tool_result(*result) for result in view.results]
    return [lm15.Message("developer" if view.role == "system" else view.role, parts)]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = lm15.Message("user", [lm15.ImagePart(media_type="image/png", data=base64.b64encode(SCREEN).decode())])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
