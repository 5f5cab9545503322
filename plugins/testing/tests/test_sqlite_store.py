import pytest

from toolhaft import open_store
from toolhaft.testing.stores import StoreSuite


class TestSqlite(StoreSuite):
    @pytest.fixture
    def store(self, tmp_path):
        return open_store(tmp_path / "store.db")
