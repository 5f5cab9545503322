import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from toolhaft import ApprovalDecision, Executor, StoreApproval, StoreError, tool
from toolhaft.postgres import PostgresDatabase
from toolhaft.postgres.deadlines import TimedCursor
from toolhaft.store import Store

INSERT = "INSERT INTO toolhaft_records VALUES ('space', ?, ?, NULL)"
LARGE = "é" * 4_000_000


@tool(confirm=True)
def refund() -> str:
    return "refunded"


def ask(store, **port):
    return Executor(StoreApproval(store, **port)).run_sync(refund).request


@pytest.fixture
def other(url, store):
    """The same store on another host. Both have checked the tables."""
    other = Store(PostgresDatabase(url))
    assert other.id == store.id
    yield other
    other.close()


@pytest.mark.parametrize("value", ["small", LARGE], ids=["small", "large"])
@pytest.mark.parametrize("names", ["xab", "axb", "abx"])
def test_a_failure_in_any_statement_is_raised_and_commits_nothing(store, other, names, value):
    store.records.put("space", {"x": "taken"})
    with pytest.raises(StoreError, match="duplicate key"), store.database.transaction() as execute:
        for name in names:
            execute(INSERT, (name, value))
    assert other.records.items("space") == {"x": "taken"}
    assert store.records.claim("space", "a") and other.records.claim("space", "b")


def test_a_failure_that_is_caught_inside_the_block_still_commits_nothing(store, other):
    with pytest.raises(StoreError, match="nothing was committed"), store.database.transaction() as execute:
        execute(INSERT, ("a", ""))
        with pytest.raises(psycopg.Error, match="division by zero"):
            execute("SELECT 1 / 0", ())
    assert other.records.items("space") == {}


def test_an_exception_in_the_block_commits_nothing(store, other):
    with pytest.raises(KeyboardInterrupt), store.database.transaction() as execute:
        execute(INSERT, ("sent", ""))
        raise KeyboardInterrupt
    assert other.records.claim("space", "theirs") and store.records.claim("space", "ours")
    assert list(other.records.items("space")) == ["ours", "theirs"]


def test_a_transaction_reads_its_own_writes(store, other):
    with store.database.transaction() as execute:
        for name in "abc":
            execute(INSERT, (name, ""))
        assert execute("SELECT COUNT(*) FROM toolhaft_records", ()) == [(3,)]
        execute(INSERT, ("d", ""))
        assert execute("DELETE FROM toolhaft_records WHERE name = 'd' returning name", ()) == [("d",)]
        assert other.records.items("space") == {}


def test_a_write_may_outgrow_the_sockets_buffers(store, other):
    values = {"first": LARGE, "small": "", "last": LARGE}
    store.records.put("space", values)
    assert other.records.items("space") == values


def test_a_connection_lost_before_the_commit_is_an_error_and_the_next_write_reconnects(store, other):
    with pytest.raises(StoreError), store.database.transaction() as execute:
        ((backend,),) = execute("SELECT pg_backend_pid()", ())
        execute(INSERT, ("lost", ""))
        assert other.database.query("SELECT pg_terminate_backend(?, 60000)", (backend,)) == [(True,)]
    assert store.records.claim("space", "lost")


def test_a_connection_lost_while_idle_is_replaced_unnoticed(store, other):
    with store.database.transaction() as execute:
        ((backend,),) = execute("SELECT pg_backend_pid()", ())
    assert other.database.query("SELECT pg_terminate_backend(?, 60000)", (backend,)) == [(True,)]
    assert store.records.claim("space", "name")


def test_a_host_that_freezes_in_its_turn_holds_up_no_other(url, other):
    frozen = Store(PostgresDatabase(f"{url}&timeout=3"))
    with pytest.raises(StoreError), frozen.database.transaction() as execute:
        execute(INSERT, ("ours", ""))
        assert other.records.claim("space", "theirs")
    assert list(other.records.items("space")) == ["theirs"]
    frozen.close()


def test_an_approval_that_expires_while_its_claim_waits_is_not_taken(store, other):
    request = store.decide(ask(store).id, ApprovalDecision.approve())
    with ThreadPoolExecutor(1) as pool, other.database.transaction() as execute:
        execute("SELECT 1", ())
        claim = pool.submit(store.ledger.claim, request.id)
        while not claim.done() and not execute("SELECT 1 FROM pg_locks WHERE NOT granted", ()):
            time.sleep(0.01)
        execute("UPDATE toolhaft_requests SET expires_at = ?", (time.time(),))
    assert not claim.result() and store.get(request.id).status == "expired"
    assert [entry.type for entry in store.feed()] == ["requested", "approved", "expired"]


def test_a_claim_finds_its_request_by_id_when_the_statistics_know_of_no_approval(store, monkeypatch):
    request = ask(store)
    with store.database.transaction() as execute:
        execute(
            "INSERT INTO toolhaft_requests (id, status, created_at, expires_at, tool, arguments, details, parked) "
            "SELECT md5(i::text), 'done', i, i, 'refund', '{}', '{}', 0 FROM generate_series(1, 5000) i",
            (),
        )
        execute("ANALYZE toolhaft_requests", ())
    sent, run = [], TimedCursor.run
    with monkeypatch.context() as patch:
        patch.setattr(TimedCursor, "run", lambda on, *statement: sent.append(statement) or run(on, *statement))
        store.ledger.claim(request.id)
    ((sql, parameters),) = [each for each in sent if each[0].startswith("UPDATE")]
    assert "toolhaft_requests_pkey" in str(store.database.query(f"EXPLAIN {sql}", parameters))
