from PIL.Image import new

from toolhaft.compression import Size
from toolhaft.integrations.smolagents import INTEGRATION


def test_an_image_is_measured():
    message = {"role": "user", "content": [{"type": "image", "image": new("RGB", (1920, 1080))}]}
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
