import struct

from agent_framework import Content, Message

from toolhaft.compression import Size
from toolhaft.compression.testing import check_thinking
from toolhaft.integrations.agent_framework import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def write(view):
    contents = [Content.from_text_reasoning(id="a1", text=view.thinking, protected_data="s")] if view.thinking else []
    contents += [view.text] if view.text else []
    contents += [Content.from_function_call(id, name, arguments=arguments) for id, name, arguments in view.calls]
    contents += [Content.from_function_result(id, result=text) for id, text in view.results]
    return [Message(view.role, contents)]


def test_claudes_thinking_is_dropped_where_a_cut_voids_it():
    check_thinking(INTEGRATION.message_format(), write)


def test_an_image_is_measured():
    message = Message("user", [Content.from_data(SCREEN, "image/png")])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]


def test_openais_reasoning_and_geminis_signatures_stay():
    message = Message(
        "assistant",
        [
            Content.from_text_reasoning(id="rs_1", text="Hm.", protected_data="s"),
            Content.from_text_reasoning(protected_data="s"),
        ],
    )
    assert INTEGRATION.message_format().read(message).thinking is None
