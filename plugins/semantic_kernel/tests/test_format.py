import struct

from semantic_kernel.contents import ChatMessageContent, ImageContent

from toolhaft.compression import Size
from toolhaft.integrations.semantic_kernel import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def test_an_image_is_measured():
    message = ChatMessageContent(role="user", items=[ImageContent(data=SCREEN, mime_type="image/png")])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
