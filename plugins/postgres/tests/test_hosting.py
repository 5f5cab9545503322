"""Databases as others set them up: behind a pooler, and in other encodings."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from toolhaft import ApprovalDecision, ConfigError, Executor, StoreApproval, StoreError, ToolContext, open_store, tool
from toolhaft.postgres import connections
from toolhaft.testing.postgres import find_postgres
from toolhaft.testing.stores import StoreSuite


@tool(confirm=True)
def greet(name: str) -> str:
    return f"hello {name}"


class TestBehindPgBouncer(StoreSuite):
    @pytest.fixture
    def url(self, pooled_url):
        return pooled_url

    def test_a_statement_runs_on_whichever_session_is_free(self, store):
        with ThreadPoolExecutor(4) as pool:
            found = list(
                pool.map(lambda _: store.database.query("SELECT pg_backend_pid(), pg_sleep(?)", (0.02,)), range(40))
            )
        assert len({backend for ((backend, _),) in found}) > 1

    def test_it_polls_and_leaves_nothing_on_the_sessions_that_others_share(self, store, url):
        store.records.put("space", {"name": "value"})
        changes = store.database.changes()
        assert [next(changes) for _ in range(3)] == [True] * 3
        changes.close()
        left = (
            "SELECT current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout'), "
            "(SELECT COUNT(*) FROM pg_prepared_statements), (SELECT COUNT(*) FROM pg_listening_channels())"
        )
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as neighbour:
            assert {neighbour.execute(left).fetchone() for _ in range(6)} == {("0", "0", 0, 0)}


@pytest.mark.parametrize(("encoding", "options"), [("SQL_ASCII", ""), ("UTF8", "?client_encoding=LATIN1")])
def test_any_text_is_kept(server, encoding, options):
    store = open_store(server.new_database(encoding) + options)
    executor = Executor(StoreApproval(store))
    request = executor.run_sync(greet, {"name": "世界 😀"}, ToolContext(user="Łukasz")).request
    assert store.requests(user="Łukasz", search="世界") == [request]
    store.decide(request.id, ApprovalDecision.approve())
    assert executor.resume_sync([greet], request.id).text == "hello 世界 😀"
    store.close()


@pytest.mark.parametrize("encoding", ["LATIN1", "EUC_JP", "EUC_TW"])
def test_a_database_that_cannot_hold_all_text_is_refused(server, encoding):
    store = open_store(server.new_database(encoding))
    with pytest.raises(StoreError, match=f"encoding is {encoding}.*UTF8"):
        store.pending()
    assert Executor(StoreApproval(store)).run_sync(greet, {"name": "Ann"}).error.kind == "blocked"


def test_a_store_in_such_a_database_moves_whole_with_pg_dump(server, monkeypatch):
    old, new = server.new_database("LATIN1"), server.new_database()
    monkeypatch.setattr(connections, "_ENCODINGS", ("LATIN1", "UTF8"))
    request = Executor(StoreApproval(old)).run_sync(greet, {"name": "Zoë"}).request
    dump = subprocess.check_output([find_postgres() / "pg_dump", "-t", "toolhaft_*", old])
    subprocess.run([find_postgres() / "psql", "-Xq", new], input=dump, check=True, stdout=subprocess.DEVNULL)
    assert open_store(new).pending() == [request] and open_store(new).id == open_store(old).id


@pytest.mark.parametrize("timeout", ["", "0", "-1", "soon", "nan", "1e99", "99999999"])
def test_a_timeout_that_is_no_number_of_seconds_is_refused(timeout):
    with pytest.raises(ConfigError, match="timeout is a number of seconds"):
        open_store(f"postgresql://127.0.0.1/db?timeout={timeout}")
