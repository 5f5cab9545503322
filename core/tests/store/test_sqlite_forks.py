import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolhaft import StoreError, open_store
from toolhaft.store import sqlite

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def holds_in_a_child(check):
    if not (child := os.fork()):
        signal.alarm(60)
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def write_slowly(store, began, pause):
    with store.database.transaction() as execute:
        execute("INSERT INTO toolhaft_records VALUES ('space', 'parent', '', NULL)", ())
        began.set()
        pause()


def test_a_fork_waits_for_another_threads_transaction(tmp_path):
    store, began = open_store(tmp_path / "store.db"), threading.Event()
    assert store.id
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write_slowly, store, began, lambda: time.sleep(0.2))
        assert began.wait(60)
        assert holds_in_a_child(
            lambda: store.records.claim("space", "child") and not store.records.claim("space", "parent")
        )
    assert writing.exception() is None and list(store.records.items("space")) == ["child", "parent"]


def test_a_child_refuses_a_file_that_could_not_be_closed_in_time(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.1)
    store, began, forked = open_store(tmp_path / "store.db"), threading.Event(), threading.Event()
    assert store.id

    def refuses():
        with pytest.raises(StoreError, match="forked with the file open"):
            store.records.claim("space", "child")
        store.close()
        return True

    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_slowly, store, began, lambda: forked.wait(120))
        assert began.wait(60) and holds_in_a_child(refuses)
        forked.set()
    assert list(store.records.items("space")) == ["parent"]


def test_a_store_in_memory_stays_with_the_parent():
    store = open_store(":memory:")
    assert store.records.claim("space", "parent")
    assert holds_in_a_child(
        lambda: store.records.claim("space", "child") and list(store.records.items("space")) == ["child"]
    )
    assert list(store.records.items("space")) == ["parent"]
