from autogen_core import Image
from autogen_core.models import UserMessage
from PIL.Image import new

from toolhaft.compression import Size
from toolhaft.integrations.autogen import INTEGRATION


def test_an_image_is_measured():
    message = UserMessage(content=[Image(new("RGB", (1920, 1080)))], source="user")
    assert list(INTEGRATION.message_format().read(message).sizes) == [Size(1920, 1080)]
