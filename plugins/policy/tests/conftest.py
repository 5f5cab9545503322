import os

import pytest

from toolhaft.testing.postgres import PostgresServer

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture(scope="session")
def postgres():
    try:
        server = PostgresServer()
    except FileNotFoundError as missing:
        (pytest.fail if os.environ.get("TOOLHAFT_REQUIRE_SERVICES") else pytest.skip)(str(missing))
    with server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    return str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("postgres").new_schema()
