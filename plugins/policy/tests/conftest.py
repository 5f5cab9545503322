import pytest

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    return (
        str(tmp_path / "store.db")
        if request.param == "sqlite"
        else request.getfixturevalue("toolhaft_postgres").new_schema()
    )
