import pytest

from toolhaft import open_store
from toolhaft.testing.postgres import find_pgbouncer
from toolhaft.testing.services import unavailable

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture(scope="session")
def server(toolhaft_postgres):
    return toolhaft_postgres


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
