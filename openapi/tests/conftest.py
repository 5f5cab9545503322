import pytest
from support import Server

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def elsewhere():
    """A second origin."""
    with Server() as running:
        yield running
