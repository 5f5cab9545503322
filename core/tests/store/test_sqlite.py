import asyncio
import sqlite3
import subprocess
import sys
import threading

import pytest

from toolhaft import ConfigError, Executor, MissingDependency, StoreApproval, StoreError, ToolContext, open_store, tool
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


def test_a_call_with_no_request_takes_a_thread_only_while_the_database_is_in_use(monkeypatch):
    @tool(confirm=lambda args: args.amount > 100)
    async def refund(amount: int) -> int:
        """Refund an amount."""
        return amount

    def run(amount):
        return asyncio.run(executor.run(refund, {"amount": amount}, ToolContext(run_id="r1")))

    executor, offloaded = Executor(StoreApproval()), []
    request, database = run(500).request, executor.store.database
    offload, entered, released = database.offload, threading.Event(), threading.Event()

    def watched(*work):
        offloaded.append(work)
        released.set()
        return offload(*work)

    def write():
        with database.transaction():
            entered.set()
            released.wait(60)

    monkeypatch.setattr(database, "offload", watched)
    assert (run(5).value, len(offloaded)) == (5, 0)
    (writer := threading.Thread(target=write)).start()
    entered.wait()
    assert (run(5).value, len(offloaded)) == (5, 1)
    writer.join()
    assert run(500).request.id == request.id
