import os

import pytest

from toolhaft import open_store
from toolhaft.testing.postgres import PostgresServer

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture(scope="session")
def server():
    try:
        postgres = PostgresServer()
    except FileNotFoundError as missing:
        (pytest.fail if os.environ.get("TOOLHAFT_REQUIRE_SERVICES") else pytest.skip)(str(missing))
    with postgres:
        yield postgres


@pytest.fixture
def url(server):
    return server.new_schema()


@pytest.fixture
def store(url):
    store = open_store(url)
    yield store
    store.close()
