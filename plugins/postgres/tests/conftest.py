import os

import pytest

from toolhaft import open_store
from toolhaft.testing.postgres import PostgresServer, find_pgbouncer

pytest_plugins = ["toolhaft.testing.isolation"]


def unavailable(reason):
    (pytest.fail if os.environ.get("TOOLHAFT_REQUIRE_SERVICES") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def server():
    try:
        postgres = PostgresServer()
    except FileNotFoundError as missing:
        unavailable(str(missing))
    with postgres:
        yield postgres


@pytest.fixture
def url(server):
    return server.new_schema()


@pytest.fixture
def pooled_url(server):
    if not find_pgbouncer():
        unavailable("PgBouncer is not installed")
    with server.pooled() as url:
        yield url


@pytest.fixture
def store(url):
    store = open_store(url)
    yield store
    store.close()
