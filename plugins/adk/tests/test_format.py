import struct

from google.genai import types

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.adk import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    parts = [types.Part(thought=True, text=view.thinking, thought_signature=b"signed")] if view.thinking else []
    parts += [types.Part(text=view.text)] if view.text else []
    parts += [types.Part(function_call={"id": id, "name": name, "args": args}) for id, name, args in view.calls]
    parts += [types.Part(function_response={"id": id, "response": {"result": text}}) for id, text in view.results]
    return [types.Content(role="model" if view.role == "assistant" else "user", parts=parts)]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = types.Content(role="user", parts=[types.Part.from_bytes(data=SCREEN, mime_type="image/png")])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
