import sqlite3
import subprocess
import sys

import pytest

from toolhaft import ConfigError, MissingDependency, StoreError, open_store
from toolhaft.store import FORMAT_VERSION, SqliteDatabase, Store


def test_nothing_is_created_until_something_is_written(home):
    store = open_store()
    assert store.pending() == [] and store.feed() == [] and not home.exists()
    store.records.put("space", {"name": "value"})
    assert {file.stat().st_mode & 0o777 for file in home.iterdir()} == {0o600}
    assert store.database.query("PRAGMA synchronous", ()) == [(2,)]


def test_a_path_a_url_and_the_environment_name_the_same_store(tmp_path, monkeypatch):
    path = tmp_path / "a.db"
    monkeypatch.setenv("TOOLHAFT_STORE", str(path))
    assert open_store() is open_store(path) is open_store(f"sqlite:///{path}")
    with pytest.raises(ConfigError):
        open_store("sqlite://a.db")
    with pytest.raises(MissingDependency) as raised:
        open_store("oracle://me:hunter2@localhost/db")
    assert "hunter2" not in str(raised.value)


def test_a_newer_format_is_refused(tmp_path):
    path = tmp_path / "a.db"
    open_store(path).records.put("space", {"name": "value"})
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute("UPDATE toolhaft_format SET version = ?", (FORMAT_VERSION + 1,))
    connection.close()
    with pytest.raises(StoreError, match="upgrade"):
        Store(SqliteDatabase(path)).pending()


def test_processes_that_start_together_share_one_key_and_one_claim():
    code = "import toolhaft; s = toolhaft.open_store(); print(s.records.claim('a', 'b'), s.id)"
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(4)]
    claims, ids = zip(*(process.communicate()[0].split() for process in processes), strict=True)
    assert sorted(claims) == ["False"] * 3 + ["True"] and set(ids) == {open_store().id}
