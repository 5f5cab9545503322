import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from toolhaft import ApprovalDecision, Executor, StoreApproval, StoreError, open_store
from toolhaft.store import FORMAT_VERSION, SqliteDatabase, Store

FIRST = Path(__file__).parent / "format_1"


def test_a_store_of_the_first_format_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((FIRST / "store.sql").read_text())
    call = runpy.run_path(str(FIRST / "desk.py"))["call"]
    executor = Executor(StoreApproval(tmp_path / "old.db"))
    (pending,) = executor.store.pending()
    assert (pending.rule, pending.approvals_missing, call(executor, "pending").request.id) == ("confirm", 1, pending.id)
    executor.store.decide(pending.id, ApprovalDecision.approve())
    results = [call(executor, name) for name in ("pending", "approved", "edited", "done")]
    assert [(result.value, result.replayed) for result in results] == [
        ("250 on pending for acct-7", False),
        ("250 on approved for acct-7", False),
        ("100 on edited for acct-7", False),
        ("250 on done for acct-7", True),
    ]
    assert call(executor, "denied").error.message == "The call was denied: Too late."
    assert executor.store.records.get("notes", "first") == "kept" and len(executor.store.requests()) == 5
    assert executor.store.database.query("SELECT version FROM toolhaft_format", ()) == [(FORMAT_VERSION,)]


def test_a_plugins_tables_are_made_upgraded_and_never_downgraded(tmp_path):
    steps = ["CREATE TABLE pets (name TEXT)", "ALTER TABLE pets ADD COLUMN age INTEGER; UPDATE pets SET age = 1"]

    def tables(count):
        return Store(SqliteDatabase(tmp_path / "s.db")).tables("toolhaft-pets", steps[:count])

    assert tables(1).query("SELECT * FROM pets") == [] and not open_store(tmp_path / "s.db").database.exists()
    tables(1).write("INSERT INTO pets VALUES (?)", ["Rex"])
    assert tables(2).query("SELECT * FROM pets") == [("Rex", 1)]
    with pytest.raises(StoreError, match="upgrade toolhaft-pets"):
        tables(1).query("SELECT * FROM pets")
