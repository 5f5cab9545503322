import asyncio
import subprocess
import sys

import psycopg
import pytest

from toolhaft import ApprovalDecision, ConfigError, Executor, StoreApproval, StoreError, ToolContext, open_store, tool
from toolhaft.testing.stores import StoreSuite

CALL = ToolContext(run_id="r", call_id="c")


@tool(confirm=True)
def refund() -> str:
    return "refunded"


class TestPostgres(StoreSuite):
    pass


def test_processes_that_start_together_make_the_tables_once(url, store):
    code = f"import toolhaft; s = toolhaft.open_store({url!r}); print(s.records.claim('a', 'b'), s.id)"
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(4)]
    claims, ids = zip(*(process.communicate()[0].split() for process in processes), strict=True)
    assert sorted(claims) == ["False"] * 3 + ["True"] and set(ids) == {store.id}


def test_a_commit_is_announced_to_listeners(store):
    store.records.put("space", {"a": "1"})
    changes = store.database.changes()
    assert next(changes) and not next(changes)
    store.records.put("space", {"a": "2"})
    assert next(changes)
    changes.close()


def test_the_servers_defaults_cannot_weaken_a_transaction(url, store):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET synchronous_commit = off")
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_isolation = 'repeatable read'")
    with store.database.transaction() as execute:
        assert execute("SHOW synchronous_commit", ()) == [("on",)]
        assert execute("SHOW transaction_isolation", ()) == [("read committed",)]


def test_nothing_is_approved_while_it_is_down_and_work_resumes(server, store, caplog):
    executor = Executor(StoreApproval(store))
    store.decide(executor.run_sync(refund, {}, CALL).request.id, ApprovalDecision.approve())
    server.crash()
    try:
        result = executor.run_sync(refund, {}, CALL)
        with pytest.raises(StoreError, match=f"127.0.0.1:{server.port}") as raised:
            store.pending()
    finally:
        server.start()
    assert result.error.kind == "blocked" and server.password not in str(raised.value) + caplog.text + result.text
    assert executor.run_sync(refund, {}, CALL).text == "refunded"


def test_a_waiting_call_outlasts_a_restart(server, store):
    async def scenario():
        call = asyncio.create_task(Executor(StoreApproval(store, wait=60)).run(refund))
        (entry,) = await store.afeed(wait=60)
        await asyncio.sleep(0.2)
        await asyncio.to_thread(server.crash)
        await asyncio.to_thread(server.start)
        await store.adecide(entry.request.id, ApprovalDecision.approve())
        return await call

    assert asyncio.run(scenario()).text == "refunded"


def test_a_wrong_password_is_not_repeated(server, url):
    with pytest.raises(StoreError, match="authentication failed") as raised:
        open_store(url.replace(server.password, "hunter2")).pending()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["x@hunter2", "hunter2/x", "hunter2%zz"])
def test_a_password_that_is_not_encoded_is_not_repeated(password):
    with pytest.raises(ConfigError, match="percent-encode") as raised:
        open_store(f"postgresql://me:{password}@127.0.0.1/db")
    assert "hunter2" not in str(raised.value)


def test_a_url_may_list_hosts_without_ports():
    assert open_store("postgresql://primary.invalid,standby.invalid/db").database.name.endswith("/db")
