"""What a test does when a program that it needs is not installed."""

import os
from typing import NoReturn

import pytest


def unavailable(reason: str) -> NoReturn:
    """Skip the test, or fail it if TOOLHAFT_REQUIRE_SERVICES is set, as it should be in CI."""
    if os.environ.get("TOOLHAFT_REQUIRE_SERVICES"):
        pytest.fail(reason)
    pytest.skip(reason)
