import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from toolhaft import ApprovalDecision, Executor, StoreApproval, StoreError, open_store, tool
from toolhaft.store import sqlite

YES = ApprovalDecision.approve()


@tool(confirm=True)
def pay(number: int) -> int:
    return number


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store.db")


@pytest.fixture
def reads(store, monkeypatch):
    """The id of each request that has been read."""
    reads, get = [], store.get

    def counted(request_id):
        try:
            return get(request_id)
        finally:
            reads.append(request_id)

    monkeypatch.setattr(store, "get", counted)
    return reads


@pytest.fixture
def locked(store):
    """Another program's write lock on the store."""
    assert store.id
    with closing(sqlite3.connect(store.database.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield other


def ask(store, number=0):
    return Executor(StoreApproval(store)).run_sync(pay, {"number": number}).request.id


def run(scenario):
    return asyncio.run(asyncio.wait_for(scenario, 60))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def test_a_decision_wakes_only_its_own_waiters_and_they_need_few_threads(store, reads):
    first, second, *others = (ask(store, number) for number in range(50))

    async def scenario():
        before = set(threading.enumerate())
        waiters = [asyncio.create_task(store.decided(each, 600)) for each in (first, second, second, *others)]
        await until(lambda: len(reads) >= len(waiters))
        # The watcher wakes all once when it starts, which is over by the time that it has reported a decision.
        await store.adecide(first, YES)
        await waiters[0]
        while reads:
            reads.clear()
            await asyncio.sleep(0.3)
        await store.adecide(second, YES)
        assert [(await waiter).status for waiter in waiters[1:3]] == ["approved"] * 2
        await asyncio.sleep(0.1)
        assert set(reads) == {second} and len(set(threading.enumerate()) - before) <= 5

    run(scenario())


def test_a_waiter_is_woken_after_the_feed_went_back(store):
    request, _, _, _ = (ask(store, number) for number in range(4))

    async def scenario():
        waiter = asyncio.create_task(store.decided(request, 600))
        await store.afeed(10**6, wait=0.1)
        store.database.write("DELETE FROM toolhaft_feed WHERE position > 1", ())
        store.decide(request, YES)
        return await waiter

    assert run(scenario()).status == "approved"


def test_a_locked_store_holds_up_neither_its_readers_nor_another_store(store, locked, tmp_path):
    async def scenario():
        claims = asyncio.gather(*(store.records.aclaim("space", str(number)) for number in range(100)))
        await asyncio.sleep(0.05)
        assert await open_store(tmp_path / "other.db").records.aclaim("space", "name")
        assert store.records.items("space") == {} and not claims.done()
        locked.rollback()
        return await claims

    assert run(scenario()) == [True] * 100


def test_queued_callers_share_one_timeout(store, locked, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.5)

    async def scenario():
        claims = (store.records.aclaim("space", str(number)) for number in range(1000))
        return await asyncio.gather(*claims, return_exceptions=True)

    assert {(type(each), "locked" in str(each)) for each in run(scenario())} == {(StoreError, True)}
    locked.rollback()
    assert run(store.records.aclaim("space", "name"))
