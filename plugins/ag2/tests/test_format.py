import struct

from ag2 import events as ev

from toolhaft.compression import Size
from toolhaft.integrations.ag2 import INTEGRATION

SCREEN = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", 1920, 1080, 8, 2, 0, 0, 0)


def test_an_image_is_measured():
    message = ev.ModelRequest([ev.BinaryInput(SCREEN, media_type="image/png")])
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
